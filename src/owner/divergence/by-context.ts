import type { Attested } from "./attested.ts";
import { type Call, callSpanAbove, keyOf, type Node, nodeAt } from "./calls.ts";
import { compare } from "./differences.ts";
import type { Pair } from "./pair.ts";
import type { Traces } from "./traces.ts";

/** Pairs each call with the best of the receipts whose `sello.traceparent` names one of its spans, or a span under it. */
export function pairByContext(
  { calls, nodes }: Traces,
  all: Attested[],
  nameFor: (name: string) => string | undefined,
): Map<Call, Pair> {
  // A server's span knows the id of a client's that is not in the files.
  const byParent = new Map<string, Call>();
  for (const call of calls) {
    const { kind, traceId, parentId } = call.node.span;
    if (kind === "server") byParent.set(keyOf(traceId, parentId), call);
  }
  const best = new Map<Call, Pair>();
  for (const attested of all) {
    if (!attested.context) continue;
    const { traceId, spanId } = attested.context;
    const node = nodeAt(nodes, traceId, spanId);
    const named = node ? node.call : byParent.get(keyOf(traceId, spanId));
    const call = named ?? (node && !node.span.claim ? callSpanAbove(node, nodes)?.call : undefined);
    if (!call) continue;
    const name = nameFor(call.name);
    // A tool of the agent's own may call a service under any name. An MCP request has just one.
    const isRenamed =
      named && attested.event.actionType.startsWith("mcp.") && (call.isMcp || name === call.name);
    if (name !== attested.name && !isRenamed) continue;
    const rival = best.get(call);
    if (!rival || scoreOf(call, attested) >= scoreOf(call, rival.attested))
      best.set(call, { call, attested, by: "trace-context" });
  }
  return best;
}

function scoreOf(call: Call, attested: Attested): number {
  // A trace may hold any number of copies of a span, and any number of receipts may name it.
  const [inputs, outputs, statuses] = [
    call.inputs.slice(0, 4),
    call.outputs.slice(0, 4),
    call.statuses.slice(0, 4),
  ];
  const agreeing = Object.values(compare({ ...call, inputs, outputs, statuses }, attested)).filter(
    (part) => part === "same",
  );
  return (call.name === attested.name ? 8 : 0) + (attested.isRound ? 0 : 4) + agreeing.length;
}

/**
 * Whether a receipt can belong only to the span that it names. Where a service's other receipts name
 * their spans, pairing this one by time would take a deleted span and an invented one for an edit.
 */
export function boundByContext({ calls, nodes }: Traces, pairs: Pair[]): (attested: Attested) => boolean {
  // LangSmith's ids, for one, are not those of the trace context.
  if (calls.some(({ node }) => node.span.spanId.length !== 16)) return () => false;
  const nodeOf = ({ context }: Attested): Node | undefined =>
    context && nodeAt(nodes, context.traceId, context.spanId);
  const services = new Set<string>();
  for (const { attested } of pairs)
    if (!services.has(attested.event.service) && nodeOf(attested)?.call) services.add(attested.event.service);
  return (attested) => {
    const node = nodeOf(attested);
    return (
      attested.context !== undefined &&
      services.has(attested.event.service) &&
      (!node || node.call !== undefined)
    );
  };
}
