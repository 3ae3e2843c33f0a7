import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import { Icon, type Tone } from "./icon.tsx";
import { Quoted } from "./receipt.tsx";

const FIRST_SHOWN = 4;
const MORE_SHOWN = 200;

export interface Problem {
  tone: Tone;
  /** Such as "Rejected". */
  kind: string;
  code: string;
  message: string;
}

interface Props {
  problems: Problem[];
  label?: string;
  /** A heading. With one, the card is there even if the list is empty. */
  children?: ComponentChildren;
}

/** Always open, with the worst first. */
export function ProblemList({ problems, label = "Problems", children }: Props): JSX.Element | null {
  const [limit, setLimit] = useState(FIRST_SHOWN);
  if (problems.length === 0 && !children) return null;
  const ordered = problems.toSorted((a, b) => Number(b.tone === "bad") - Number(a.tone === "bad"));
  const rest = problems.length - limit;
  return (
    <section class="problems card" aria-label={label}>
      {children}
      <ul>
        {ordered.slice(0, limit).map(({ tone, kind, code, message }, i) => (
          <li key={i} class={tone}>
            <strong>
              <Icon name={tone} /> {kind}
            </strong>
            <Quoted text={message} />
            <code>
              <Quoted text={code} />
            </code>
          </li>
        ))}
      </ul>
      {problems.length > FIRST_SHOWN && (
        <button type="button" onClick={() => setLimit(rest > 0 ? limit + MORE_SHOWN : FIRST_SHOWN)}>
          {rest > 0 ? `Show more (${rest.toLocaleString("en")} left)` : "Show fewer"}
        </button>
      )}
    </section>
  );
}
