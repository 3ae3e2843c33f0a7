import type { ComponentChildren, JSX } from "preact";
import { printable, printableJson } from "../../src/display.ts";
import { describeKid } from "../../src/identity/registry.ts";
import type { AgentEvent, EventReceipt } from "../../src/owner/report.ts";
import { Icon, type Tone } from "./icon.tsx";
import { notesOf } from "./notes.ts";
import { clockTime } from "./time.ts";

// What both pages say of a receipt.

export function Check(props: { tone?: Tone; title: string; children: ComponentChildren }): JSX.Element {
  const { tone = "good", title, children } = props;
  return (
    <li class={tone}>
      <Icon name={tone} />
      <div>
        <strong>{title}:</strong> {children}
      </div>
    </li>
  );
}

export function NoteChecks(event: Parameters<typeof notesOf>[0]): JSX.Element[] {
  return notesOf(event).map(({ label, tone, meaning }) => (
    <Check key={label} tone={tone} title={label}>
      {meaning}
    </Check>
  ));
}

/** Text from a service or a log, which can neither hide characters nor reorder the words around it. */
export function Quoted({ text }: { text: string }): JSX.Element {
  return <bdi>{printable(text)}</bdi>;
}

export function SignatureCheck({ service, kid }: Pick<AgentEvent, "service" | "kid">): JSX.Element {
  return (
    <Check title="Signed by the service">
      Your registry gives the key <Quoted text={describeKid(kid)} /> to <Quoted text={service} />, and has no
      revocation of it from before the log took the receipt.
    </Check>
  );
}

interface FactsProps extends Pick<AgentEvent, "inputHash" | "outputHash" | "tokenReference"> {
  timestamp: number | string;
  integratedTime: number | string;
  /** Of each receipt. */
  fields: EventReceipt["fields"][];
}

export function Facts({ fields, ...receipt }: FactsProps): JSX.Element {
  const facts = {
    "Service's time": `${clockTime(receipt.timestamp)} UTC`,
    "Log's time": `${clockTime(receipt.integratedTime)} UTC`,
    "Input hash": receipt.inputHash,
    "Output hash": /^0+$/.test(receipt.outputHash) ? "none (all zeros)" : receipt.outputHash,
    "Token reference": receipt.tokenReference,
  };
  const distinct = new Set(fields.map((each) => printableJson(each)).filter((text) => text !== "{}"));
  return (
    <dl class="facts">
      {Object.entries(facts).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
      {[...distinct].map((text) => (
        <div key={text}>
          <dt>Service's fields</dt>
          <dd>{text}</dd>
        </div>
      ))}
    </dl>
  );
}
