import { MAX_RECIPIENTS } from "../limits.ts";
import { FIELD } from "../receipt/own-fields.ts";
import { formatTimestamp, wholeSeconds } from "../receipt/timestamp.ts";
import type { VerifiedReceipt } from "./check-receipt.ts";
import { MAX_CLOCK_SKEW_MS } from "./check-revocation.ts";
import type { Json } from "./fields-json.ts";
import { type Group, groupBy } from "./group-by.ts";
import type { AgentEvent, EventFlag } from "./report.ts";
import type { Subjects } from "./subjects.ts";

/** How long a receipt may ordinarily wait in a service's outbox. */
export const LATE_MS = 10 * 60_000;

/** The receipts as a timeline, oldest first. */
export function groupEvents(receipts: readonly VerifiedReceipt[], agents: Subjects["agents"]): AgentEvent[] {
  const ordered = receipts.toSorted(
    (a, b) => a.timestamp - b.timestamp || a.integratedTime - b.integratedTime || a.index - b.index,
  );
  const timeline: AgentEvent[] = [];
  // A second at a time, so that the keys of a long trail are never all in memory.
  for (let start = 0, end = 0; start < ordered.length; start = end) {
    const next = wholeSeconds((ordered[start] as VerifiedReceipt).timestamp) + 1000;
    while ((ordered[end]?.timestamp ?? next) < next) end++;
    const found = groupBy(ordered.slice(start, end), secondOf).flatMap((second) => {
      const events = groupBy(second, actionOf);
      return events.map((same) => ({ first: same[0], event: eventOf(same, events.length > 1, agents) }));
    });
    for (const { event } of found.sort((a, b) => a.first.timestamp - b.first.timestamp)) timeline.push(event);
  }
  return timeline;
}

export function secondOf({ kid, tokenReference, timestamp }: VerifiedReceipt): string {
  return `${kid} ${tokenReference} ${wholeSeconds(timestamp)}`;
}

/**
 * With `secondOf`, the protocol's key for one event. The status and outcome are our addition: a denial
 * and an interrupted call both have a zero output hash, and one row could not tell the truth about both.
 */
export function actionOf({ inputHash, outputHash, status, outcome, actionType }: VerifiedReceipt): string {
  return `${inputHash} ${outputHash} ${status} ${outcome} ${actionType}`;
}

function eventOf(
  receipts: Group<VerifiedReceipt>,
  sharesItsSecond: boolean,
  agents: Subjects["agents"],
): AgentEvent {
  const [{ service, actionType, status, outcome, timestamp, inputHash, outputHash, kid, tokenReference }] =
    receipts;
  const calls = groupBy(receipts, ({ call }) => `${call?.stream} ${call?.seq}`);
  const flags: EventFlag[] = [];
  if (sharesItsSecond) flags.push("same-second");
  // One call has a receipt in each of several logs, but never two in one.
  if (calls.some((copies) => groupBy(copies, ({ log }) => log).length < copies.length))
    flags.push("replayed");
  const integratedTime = receipts.reduce((first, next) => Math.min(first, next.integratedTime), Infinity);
  const lastTime = receipts.reduce((last, next) => Math.max(last, next.integratedTime), 0);
  if (timestamp - integratedTime > MAX_CLOCK_SKEW_MS) flags.push("clock-ahead");
  if (integratedTime - timestamp > LATE_MS) flags.push("logged-late");
  if (agents.size > 0 && !agents.has(tokenReference)) flags.push("unknown-token");
  // Members that most events lack are added afterwards: spread in, they would double the size of every one.
  const event: AgentEvent = {
    service,
    actionType,
    status,
    timestamp: formatTimestamp(timestamp),
    integratedTime: formatTimestamp(integratedTime),
    inputHash,
    outputHash,
    count: Math.max(1, calls.filter(([{ call }]) => call).length),
    kid,
    tokenReference,
    flags: flags.slice(),
    receipts: receipts.map(({ log, index, fields }) => ({ log, index, fields })),
  };
  const agent = agents.get(tokenReference);
  if (agent !== undefined) event.agent = agent;
  if (outcome) event.outcome = outcome;
  if (lastTime > integratedTime) event.lastIntegratedTime = formatTimestamp(lastTime);
  const recipients = recipientsOf(receipts[0]);
  if (recipients.length > 0) event.recipients = recipients;
  return event;
}

function recipientsOf({ fields, service }: VerifiedReceipt): string[] {
  const named = (fields[service] as Record<string, Json> | undefined)?.[FIELD.recipients];
  return Array.isArray(named) ? named.slice(0, MAX_RECIPIENTS).filter((key) => typeof key === "string") : [];
}
