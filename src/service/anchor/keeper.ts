import { messageOf, SelloError } from "../../error.ts";
import { heartbeatsClaim } from "../../identity/heartbeat-claim.ts";
import type { AuthenticToken } from "../../identity/token-verifier.ts";
import type { Recipient } from "../authorize.ts";
import { groupCommit } from "../outbox/group-commit.ts";
import { CallRefused } from "../refusal.ts";
import { anchorFolder, type Listing } from "./folder.ts";
import { dueAt, type Emit, type Held, pulse } from "./pulse.ts";

/** Heartbeats that share a commit. Between two such groups the service gets on with its calls. */
const AT_ONCE = 64;
/** A timer may fire a little before the second for which it was set. */
const PAST_THE_SECOND_MS = 5;

export interface KeeperOptions {
  service: string;
  /** The outbox's folder. */
  outbox: string;
  maxHeartbeatsPerMinute: number;
  recipientOf(token: AuthenticToken): Recipient;
  /** Why no heartbeat can be stored for this recipient now, if there is a reason. */
  obstacleTo(recipient: Recipient): string | undefined;
  emit: Emit;
  onError(error: SelloError): void;
}

/** Keeps the tokens that a service anchors, and makes their heartbeats. */
export interface Keeper {
  holds(name: string): boolean;
  /** Resolves once the token is on disk, or with the reason why it is not. */
  hold(name: string, token: AuthenticToken): Promise<CallRefused | undefined>;
  count(): number;
  /** Waits only for writes that have begun. */
  stop(): Promise<void>;
}

interface Newcomer {
  name: string;
  token: AuthenticToken;
}

export async function openKeeper(options: KeeperOptions): Promise<Keeper> {
  const { service, maxHeartbeatsPerMinute, emit, onError } = options;
  const folder = anchorFolder(options.outbox);
  const held = new Map<string, Held>();
  /** Files that are another service's, or of no use. */
  const skipped = new Set<string>();
  /** In heartbeats a minute. */
  let load = 0;
  let isStopped = false;
  let timer: NodeJS.Timeout | undefined;

  function report(cause: unknown): void {
    const message = `heartbeats for the tokens in ${folder.path} are being missed: ${messageOf(cause)}`;
    onError(new SelloError("heartbeat-failed", message, { cause }));
  }

  function heldOf(name: string, token: AuthenticToken): Held {
    const terms = heartbeatsClaim(token.claims);
    if (!terms) throw new Error("it asks for none");
    const { interval, from, until } = terms;
    return { name, schedule: { interval, from, until }, recipient: options.recipientOf(token) };
  }

  /** The folder is the truth: siblings add to it, and an operator may delete from it. */
  async function survey(): Promise<Map<string, Listing>> {
    const listings = await folder.list();
    for (const [name, listing] of listings) {
      if (listing.until * 1000 <= Date.now()) {
        listings.delete(name);
        await folder.drop(name, listing).catch(report);
      } else if (listing.isKept && !held.has(name) && !skipped.has(name)) await recall(name);
    }
    for (const known of [held, skipped])
      for (const name of known.keys()) if (!listings.get(name)?.isKept) known.delete(name);
    load = 0;
    for (const token of held.values()) load += loadOf(token);
    return listings;
  }

  async function recall(name: string): Promise<void> {
    try {
      const kept = await folder.read(name);
      if (kept.service === service) held.set(name, heldOf(name, kept));
      else skipped.add(name);
    } catch (cause) {
      // A read that the system failed, as for want of descriptors, is tried again in the next round.
      if ((cause as SelloError).code !== "file-unreadable") skipped.add(name);
      report(new Error(`${name}.json cannot be used: ${messageOf(cause)}`, { cause }));
    }
  }

  async function admit({ name, token }: Newcomer): Promise<CallRefused | undefined> {
    if (held.has(name)) return undefined;
    const newcomer = heldOf(name, token);
    if (load + loadOf(newcomer) > maxHeartbeatsPerMinute) {
      const message = `${service} has no room to anchor this token, as it makes at most ${maxHeartbeatsPerMinute} heartbeats a minute; try again later, or with a longer interval`;
      return new CallRefused(503, "anchor-full", message);
    }
    await folder.keep(name, service, token);
    held.set(name, newcomer);
    load += loadOf(newcomer);
    return undefined;
  }

  async function beat(listings: ReadonlyMap<string, Listing>): Promise<void> {
    const takenOf = ({ name }: Held): number[] => listings.get(name)?.taken ?? [];
    const now = Date.now();
    let failure: unknown;
    const due = [...held.values()].filter((token) => {
      const time = dueAt(token.schedule, now);
      if (time === undefined || takenOf(token).includes(time)) return false;
      const obstacle = options.obstacleTo(token.recipient);
      failure ??= obstacle;
      return !obstacle;
    });
    while (due.length > 0 && !isStopped) {
      const pulses = due.splice(0, AT_ONCE).map((token) => pulse(folder, token, takenOf(token), emit));
      for (const result of await Promise.allSettled(pulses))
        if (result.status === "rejected") failure = result.reason;
    }
    if (failure) report(failure);
  }

  // One round at a time. It comes each second, and at once for a new token.
  const round = groupCommit<Newcomer | undefined, CallRefused | undefined>(async (newcomers) => {
    if (isStopped && !newcomers.some(Boolean)) return [];
    const listings = await survey();
    const refusals = [];
    for (const newcomer of newcomers) refusals.push(newcomer && (await admit(newcomer).catch(unwritable)));
    await beat(listings);
    return refusals;
  });

  function unwritable(cause: unknown): CallRefused {
    report(cause);
    const message = "the service cannot anchor this token just now; try again later";
    return new CallRefused(503, "anchor-unwritable", message, { cause });
  }

  async function tick(): Promise<void> {
    await round(undefined).catch(report);
    if (!isStopped) timer = setTimeout(tick, 1000 - (Date.now() % 1000) + PAST_THE_SECOND_MS).unref();
  }

  // A folder in a newer format stops the service here, and not with a silence.
  await survey();
  void tick();

  return {
    holds: (name) => held.has(name),
    hold: (name, token) => round({ name, token }).catch(unwritable),
    count: () => held.size,
    async stop() {
      isStopped = true;
      clearTimeout(timer);
      await round(undefined).catch(report);
    },
  };
}

/** A token counts for at least one a minute, so that one limit bounds both their rate and their number. */
function loadOf({ schedule }: Held): number {
  return Math.ceil(60 / schedule.interval);
}
