import { messageOf, SelloError } from "../../error.ts";
import { heartbeatsClaim } from "../../identity/heartbeat-claim.ts";
import type { AuthenticToken } from "../../identity/token-verifier.ts";
import type { Recipient } from "../authorize.ts";
import { groupCommit } from "../outbox/group-commit.ts";
import { CallRefused } from "../refusal.ts";
import { anchorFolder, type Listing } from "./folder.ts";
import { dueAt, type Emit, type Held, pulse } from "./pulse.ts";

/** A bound on open files, and on how long heartbeats keep the service from its calls. */
const AT_ONCE = 64;
/** A timer may fire a little before the second for which it was set. */
const PAST_THE_SECOND_MS = 5;

interface KeeperOptions {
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

interface Newcomer extends Held {
  token: AuthenticToken;
}

export async function openKeeper(options: KeeperOptions): Promise<Keeper> {
  const { service, maxHeartbeatsPerMinute, emit, onError } = options;
  const folder = anchorFolder(options.outbox);
  const held = new Map<string, Held>();
  /** Files that are another service's, or of no use. */
  const skipped = new Set<string>();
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
    const unread: string[] = [];
    for (const [name, listing] of listings) {
      if (listing.until * 1000 <= Date.now()) {
        listings.delete(name);
        await folder.drop(name, listing).catch(report);
      } else if (listing.isKept && !held.has(name) && !skipped.has(name)) unread.push(name);
    }
    await inGroups(unread, recall);
    for (const known of [held, skipped])
      for (const name of known.keys()) if (!listings.get(name)?.isKept) known.delete(name);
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

  /** Why there is no room for one more, beside those that are held or being written. */
  function fullness(newcomer: Held, writing: Iterable<Held> = []): CallRefused | undefined {
    const now = Date.now() / 1000;
    let load = loadOf(newcomer);
    for (const tokens of [held.values(), writing])
      for (const token of tokens) if (token.schedule.until > now) load += loadOf(token);
    if (load <= maxHeartbeatsPerMinute) return undefined;
    const message = `${service} has no room to anchor this token, as it makes at most ${maxHeartbeatsPerMinute} heartbeats a minute; try again later, or with a longer interval`;
    return new CallRefused(503, "anchor-full", message);
  }

  /** Gives the refusals, by name. */
  async function admit(newcomers: readonly Newcomer[]): Promise<Map<string, CallRefused>> {
    const refusals = new Map<string, CallRefused>();
    const writing = new Map<string, Newcomer>();
    for (const newcomer of newcomers) {
      if (held.has(newcomer.name) || writing.has(newcomer.name)) continue;
      const refusal = fullness(newcomer, writing.values());
      if (refusal) refusals.set(newcomer.name, refusal);
      else writing.set(newcomer.name, newcomer);
    }
    await inGroups([...writing.values()], ({ token, ...kept }) =>
      folder.keep(kept.name, service, token).then(
        () => held.set(kept.name, kept),
        (cause) => refusals.set(kept.name, unwritable(cause)),
      ),
    );
    return refusals;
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
    await inGroups(due, async (token) => {
      if (isStopped) return;
      await pulse(folder, token, takenOf(token), emit).catch((thrown) => {
        failure = thrown;
      });
    });
    if (failure) report(failure);
  }

  // One round at a time. It comes each second, and at once for a new token.
  const round = groupCommit<Newcomer | undefined, CallRefused | undefined>(async (newcomers) => {
    if (isStopped && !newcomers.some(Boolean)) return [];
    const listings = await survey();
    const refusals = await admit(newcomers.filter((newcomer) => newcomer !== undefined));
    await beat(listings);
    return newcomers.map((newcomer) => newcomer && refusals.get(newcomer.name));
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
    async hold(name, token) {
      if (held.has(name)) return undefined;
      const newcomer = { ...heldOf(name, token), token };
      // Refused from memory, or an agent could keep a full anchor reading its folder.
      return fullness(newcomer) ?? round(newcomer).catch(unwritable);
    },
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

async function inGroups<T>(items: readonly T[], work: (item: T) => Promise<unknown>): Promise<void> {
  for (let i = 0; i < items.length; i += AT_ONCE) await Promise.all(items.slice(i, i + AT_ONCE).map(work));
}
