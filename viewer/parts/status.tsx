import type { JSX } from "preact";
import type { Status } from "../../src/receipt/body.ts";
import { Icon } from "./icon.tsx";

const ICONS = { success: "check", error: "cross", denied: "barred" } as const;

export function StatusLabel({ status }: { status: Status }): JSX.Element {
  return (
    <span class={`status ${status}`}>
      <Icon name={ICONS[status]} />
      {status}
    </span>
  );
}
