import { wholeSeconds } from "../../receipt/timestamp.ts";
import { LATE_MS } from "../events.ts";
import { groupBy } from "../group-by.ts";
import type { AgentEvent, Report } from "../report.ts";
import { type Attested, hostOf } from "./attested.ts";
import { isWithin, joined } from "./by-time.ts";
import { type Call, callSpanAbove, nodeAt } from "./calls.ts";
import type { Pair, Pairing } from "./pair.ts";
import { TOOL_CALL } from "./payload.ts";
import type { Reason } from "./report.ts";
import type { Traces } from "./traces.ts";

// Each innocent reason why one side could lack what the other has. Only what has none is an accusation.

/** What the owner knows, and the traces and receipts cannot show. */
export interface DivergeOptions {
  /** Tools that issue receipts, although the lookup may hold none of theirs. */
  tools?: readonly string[];
  /** With either, the traces are taken as the whole account of that period, in Unix milliseconds. */
  from?: number;
  to?: number;
  /** How long a receipt may take to reach a log. By default 10 minutes, or until the stream that its result names has a later one there. */
  graceMs?: number;
}

export interface Case {
  report: Report;
  traces: Traces;
  all: Attested[];
  pairing: Pairing;
}

/** How far each service's clock is ahead of the agent's: the median of how far its receipts fall outside their spans. */
function clockOffsets(pairs: Pair[]): Map<string, number> {
  return new Map(
    groupBy(pairs, ({ attested }) => attested.event.service).map((group) => {
      const offsets = Float64Array.from(group, ({ call, attested: { time } }) =>
        time > call.end ? time - call.end : Math.min(0, time - call.start),
      ).sort();
      return [group[0].attested.event.service, offsets[offsets.length >> 1] as number];
    }),
  );
}

/** Why a call's receipt could be missing from the lookup. */
export function spanDoubts(
  { report, all, pairing }: Case,
  aliases: Map<string, string>,
  { tools = [], graceMs }: DivergeOptions,
): (call: Call) => Reason | undefined {
  const { logs, findings, rejectedCount } = report;
  const isComplete =
    logs.length > 0 &&
    logs.every(({ completeness }) => completeness !== "unknown") &&
    rejectedCount === 0 &&
    !findings.some(({ code, severity }) => code === "gap" || severity === "unchecked");
  const asOf = Math.min(...logs.map((log) => Date.parse(log.asOf ?? "")));
  const offering = new Map<string, Set<string>>();
  const reached = new Map<string, Set<string>>();
  const serviceOf = new Map<string | undefined, string>();
  const latest = new Map<string, { stream?: string; time: number }>();
  for (const {
    name,
    event: { service },
    stream,
    time,
  } of all) {
    offering.set(name, (offering.get(name) ?? new Set<string>()).add(service));
    if (stream !== undefined) serviceOf.set(stream, service);
    // A service numbers its calls as they end, so with no gap a stream is whole up to its latest receipt.
    // One with several streams may have several clocks, so no time of its is relied on.
    const last = latest.get(service) ?? { stream, time };
    latest.set(
      service,
      stream !== undefined && stream === last.stream
        ? { stream, time: Math.max(time, last.time) }
        : { time: 0 },
    );
  }
  for (const { call, attested } of pairing.pairs)
    if (call.peer)
      reached.set(call.peer, (reached.get(call.peer) ?? new Set<string>()).add(attested.event.service));
  const offsets = clockOffsets(pairing.pairs);
  const wholeUntil = (service: string): number =>
    (latest.get(service)?.time ?? 0) - Math.max(0, offsets.get(service) ?? 0);

  return ({ name, peer, status, end, isDownstream, outputs }) => {
    const stream = outputs.find((output) => output.stream)?.stream;
    const named = serviceOf.get(stream);
    const services = named
      ? [named]
      : [...(offering.get(aliases.get(name) ?? name) ?? [])].filter(
          (service) => !peer || hostOf(service) === hostOf(peer) || reached.get(peer)?.has(service),
        );
    if (services.length === 0 && !tools.includes(name)) return "no-receipts";
    if (isDownstream) return "downstream";
    if (status !== "success" && status !== "tool-error") return "not-delivered";
    if (!isComplete) return "lookup-incomplete";
    if (end + (graceMs ?? LATE_MS) <= asOf) return undefined;
    // Unless its result names the stream, the call may have gone to a replica that has logged nothing yet.
    if (graceMs !== undefined || !named) return "too-recent";
    // Witnesses date a checkpoint in whole seconds.
    const isOvertaken = wholeSeconds(end) <= asOf && wholeUntil(named) > end;
    return isOvertaken ? undefined : "too-recent";
  };
}

/** Why the traces need not tell of a receipt at all. */
export function coverageDoubts(
  { report, traces, pairing }: Case,
  { from, to }: DivergeOptions,
): (attested: Attested) => Reason | undefined {
  if (from !== undefined || to !== undefined)
    return ({ time }) => (time >= (from ?? 0) && time < (to ?? Infinity) ? undefined : "outside-period");
  const offsets = clockOffsets(pairing.pairs);
  const period = joined([...traces.files, ...traces.traces.values()]);
  const exported = joined(traces.files.filter(({ several }) => several));
  const agentOf = ({ agent, tokenReference }: AgentEvent): string => agent ?? tokenReference;
  const isOneAgent = new Set(report.events.map(agentOf)).size === 1;
  const traced = new Set(pairing.pairs.map(({ attested }) => agentOf(attested.event)));
  // If the paired receipts name only other traces, their contexts are another tracer's, and say nothing of this one.
  const contexts = pairing.pairs.flatMap(({ attested }) => attested.context ?? []);
  const areIdsShared = contexts.length === 0 || contexts.some(({ traceId }) => traces.traces.has(traceId));

  return ({ event, time, context }) => {
    // A sampler may drop one call of a trace that it otherwise keeps.
    if (context && traces.traces.has(context.traceId)) return context.isSampled ? undefined : "other-trace";
    if (!isWithin(period, time) || !isWithin(period, time - (offsets.get(event.service) ?? 0)))
      return "outside-period";
    if (!isOneAgent && !traced.has(agentOf(event))) return "other-agent";
    // One run's file says nothing of a run beside it, whereas a file of many is an export of its period.
    return context && areIdsShared && (!context.isSampled || !isWithin(exported, time))
      ? "other-trace"
      : undefined;
  };
}

/** Why a span that the traces do hold could account for a receipt that it was not paired with. */
export function receiptDoubts({
  traces: { nodes },
  pairing,
}: Case): (attested: Attested) => Reason | undefined {
  const isOwnTool = (call: Call | undefined): boolean =>
    call !== undefined && !call.isMcp && !pairing.names.has(call.name);
  const ownTools = joined(pairing.calls.filter((call) => isOwnTool(call) && !call.isTentative));
  const requestOf = ({ event, context, isRound }: Attested): string =>
    `${isRound || event.inputHash} ${context?.traceId} ${context?.spanId} ${event.service} ${event.actionType}`;
  const wanted = new Set(pairing.attested.map(requestOf));
  const attempts = new Map<string, Call[]>();
  for (const { call, attested } of wanted.size > 0 ? pairing.pairs : []) {
    for (const key of [requestOf({ ...attested, isRound: false }), requestOf({ ...attested, isRound: true })])
      if (wanted.has(key) && !attempts.get(key)?.push(call)) attempts.set(key, [call]);
  }
  const during = new Map(Array.from(attempts, ([key, calls]) => [key, joined(calls)]));

  return (attested) => {
    const { event, context, time, isRound } = attested;
    const periods = during.get(requestOf(attested));
    const node = context && nodeAt(nodes, context.traceId, context.spanId);
    // A second success is a second action, whichever span it hides behind.
    const isAttempt = isRound || event.status !== "success" || event.outcome !== undefined;
    if (periods && isAttempt && (node?.call || isWithin(periods, time))) return "retry";
    if (
      node &&
      !node.span.claim &&
      node.span.kind === "client" &&
      !callSpanAbove(node, nodes)?.span.claim?.isMcp
    )
      return "other-name";
    // Tracers know a tool call by its name. Any other action shows only as the tool that made it.
    if (event.actionType.startsWith(TOOL_CALL)) return isOwnTool(node?.call) ? "other-name" : undefined;
    return isOwnTool(node?.call) || isWithin(ownTools, time) ? "other-name" : undefined;
  };
}
