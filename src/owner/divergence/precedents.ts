import type { Attested } from "./attested.ts";
import { compare } from "./differences.ts";
import type { Pair } from "./pair.ts";

/** What the calls that agree show of how the agent's tracer writes, and so of the calls that do not. */
interface Precedents {
  /** The receipts' name for a tool that the traces know with another prefix. */
  aliases: Map<string, string>;
  /** Whether another span of the tool had only its result's text, and that was all of the result. */
  isTextWhole(attested: Attested): boolean;
}

export function precedentsIn(pairs: Pair[]): Precedents {
  const aliases = new Map<string, string>();
  const literal = new Set<string>();
  const toolOf = ({ event }: Attested): string => `${event.service} ${event.actionType}`;
  for (const { call, attested, by } of pairs) {
    const { status, outputHash } = attested.event;
    if (status !== "success") continue;
    if (call.outputs.some(({ whole, hashes }) => whole !== "mcp" && hashes.includes(outputHash)))
      literal.add(toolOf(attested));
    // A tool of the agent's own that merely uses the service would not return just what that did.
    if (
      by === "input-hash" &&
      call.name !== attested.name &&
      (compare(call, attested).output ?? "same") === "same"
    )
      aliases.set(call.name, attested.name);
  }
  return { aliases, isTextWhole: (attested) => literal.has(toolOf(attested)) };
}
