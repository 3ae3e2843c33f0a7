import type { Schedule } from "../../identity/heartbeat-claim.ts";
import { HEARTBEAT } from "../../receipt/heartbeat.ts";
import { FIELD } from "../../receipt/own-fields.ts";
import type { Recipient } from "../authorize.ts";
import type { Contents } from "../draft.ts";
import type { AnchorFolder } from "./folder.ts";

/** A token that this service anchors. */
export interface Held {
  name: string;
  schedule: Schedule;
  /** Not the one that the token's calls use, so heartbeats are numbered in a stream of their own. */
  recipient: Recipient;
}

export type Emit = (recipient: Recipient, contents: Contents) => Promise<void>;

/** When the heartbeat of the present interval fell due, if the token is in date. */
export function dueAt({ interval, from, until }: Schedule, now: number): number | undefined {
  const second = Math.floor(now / 1000);
  return second >= from && second < until ? second - ((second - from) % interval) : undefined;
}

/**
 * Makes the present interval's heartbeat, unless some process has. Intervals that were missed stay
 * missed: a heartbeat always bears the time at which it was made.
 *
 * @param taken When the heartbeats fell due that have been taken on so far.
 */
export async function pulse(
  folder: AnchorFolder,
  { name, schedule, recipient }: Held,
  taken: readonly number[],
  emit: Emit,
): Promise<void> {
  const timestamp = Date.now();
  const due = dueAt(schedule, timestamp);
  // If the process dies after taking it, this one heartbeat is never made, which is too little for a silence.
  if (due === undefined || taken.includes(due) || !(await folder.take(name, due))) return;
  const earlier = taken.filter((time) => time < due);
  const said = { ...schedule, ...(earlier.length > 0 && { previous: Math.max(...earlier) }) };
  try {
    await emit(recipient, { action: { ...HEARTBEAT, timestamp }, fields: { [FIELD.heartbeat]: said } });
  } catch (thrown) {
    // So that the next round, or a sibling, tries again.
    await folder.release(name, [due]);
    throw thrown;
  }
  await folder.release(name, taken);
}
