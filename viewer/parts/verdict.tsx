import type { ComponentChildren, JSX } from "preact";
import type { Report } from "../../src/owner/report.ts";
import { Icon, type Tone } from "./icon.tsx";

export const TONES: Record<Report["verdict"], Tone> = {
  verified: "good",
  found: "bad",
  unchecked: "caution",
};

interface Props {
  tone: Tone;
  title: string;
  children: ComponentChildren;
}

export function Verdict({ tone, title, children }: Props): JSX.Element {
  return (
    <section class={`verdict ${tone}`} aria-label="Verdict">
      <Icon name={tone} />
      <div>
        <h2 aria-live="polite">{title}</h2>
        <p>{children}</p>
      </div>
    </section>
  );
}
