import type { AgentEvent } from "../report.ts";
import type { Attested } from "./attested.ts";
import type { Call } from "./calls.ts";
import type { Payload } from "./payload.ts";
import type { Part, Reason } from "./report.ts";

const NO_HASH = "0".repeat(64);

/** For each part that both sides tell of: whether they agree, or why that cannot be told. */
export type Comparison = Partial<Record<Part, "same" | "differs" | Reason>>;

export function compare(call: Call, { event, isRound, task }: Attested): Comparison {
  const input = comparePayloads(call.inputs, event.inputHash, event);
  if (isRound) return { input };
  const ending = compareEnding(call, event);
  // A span may end with a task's handle, or with its outcome.
  if (!task || (ending.status === "same" && (ending.output === "same" || call.outputs.length === 0)))
    return { input, output: ending.output, status: ending.status };
  return { input, ...(task.outcome ? compareEnding(call, task.outcome) : { status: "outcome-unknown" }) };
}

/** Whether a receipt's hash that is none of the payload's shows that they differ. */
export function isComparable({ whole }: Payload, { actionType }: AgentEvent): boolean {
  if (actionType.startsWith("mcp.")) return whole === "mcp";
  // These hash a whole request or response, of which a tool's span has only a part.
  return (whole === "mcp" || whole === "json") && !/^(http|a2a)\./.test(actionType);
}

function comparePayloads(payloads: Payload[], hash: string, event: AgentEvent): Comparison[Part] {
  if (payloads.length === 0 || hash === NO_HASH) return undefined;
  let isSame = false;
  for (const payload of payloads) {
    if (payload.hashes.includes(hash)) isSame = true;
    else if (isComparable(payload, event)) return "differs";
  }
  return isSame ? "same" : "partial-payload";
}

function compareEnding(call: Call, event: AgentEvent): Comparison {
  const { statuses } = call;
  const shown = (end: Payload["shows"]): boolean => call.outputs.some(({ shows }) => shows === end);
  // A denial has no output hash, so a result is judged by what it says. A function that returns an
  // error has not thrown, and tracers leave its span's status good.
  const claimsSuccess = shown("success") || (statuses.includes("success") && !shown("error"));
  if (event.outcome === "interrupted") return claimsSuccess ? { status: "outcome-unknown" } : {};
  // What the caller made of a call that it had given up says nothing of the service's end of it.
  if (event.outcome === "undelivered" && !claimsSuccess) return {};
  const output = comparePayloads(call.outputs, event.outputHash, event);
  if (statuses.length === 0) return { output };
  if (event.status !== "success") {
    // A span that holds the error's very words has hidden nothing, whatever its status.
    if (claimsSuccess && output !== "same") return { output, status: "differs" };
    // Tracers reword an error, so only a whole result is held against it.
    return { output: output === "partial-payload" ? undefined : output, status: "same" };
  }
  if (statuses.every((status) => status === "success") || output === "same")
    return { output, status: "same" };
  const isDenied = statuses.includes("tool-error") || statuses.includes("failed");
  return { output, status: isDenied ? "differs" : "no-answer" };
}
