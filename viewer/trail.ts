import { describeAnchors } from "../src/owner/anchor-lines.ts";
import type { AgentEvent, Report } from "../src/owner/report.ts";
import type { Changes, Comparison, Problems, Row } from "./wire.ts";

/** The latest report, kept so that each page can be told only what it has not seen. */
export interface Trail {
  update(report: Report, divergence?: Comparison): void;
  progress(done: number, total: number): void;
  fail(message: string): void;
  /** Resolves when there is a newer version, the time is up, or `wakeAll` is called. */
  newsSince(version: number, maxWaitMs: number): Promise<void>;
  wakeAll(): void;
  changesSince(version: number): Changes;
  event(id: number): AgentEvent | undefined;
}

interface Slot {
  id: number;
  /** Undefined once a report has gone without it, as after a revocation. */
  event?: AgentEvent;
  changedIn: number;
  seenIn: number;
}

export function createTrail(): Trail {
  const slots: Slot[] = [];
  const byIdentity = new Map<string, Slot>();
  const waiting = new Set<() => void>();
  let version = 0;
  let listed: AgentEvent[] | undefined;
  let state: Pick<Changes, "verdict" | "logs" | "anchors" | "failure" | "percent"> = { logs: [] };
  let problems: { value?: Problems; changedIn: number } = { changedIn: 0 };

  function wakeAll(): void {
    for (const wake of waiting) wake();
  }

  function slotOf(event: AgentEvent): Slot {
    const identity = identityOf(event);
    let slot = byIdentity.get(identity);
    if (!slot) {
      slot = { id: slots.length, changedIn: version, seenIn: version };
      slots.push(slot);
      byIdentity.set(identity, slot);
    }
    return slot;
  }

  function take(events: AgentEvent[]): void {
    listed = events;
    for (const event of events) {
      const slot = slotOf(event);
      if (!slot.event || differs(slot.event, event)) slot.changedIn = version;
      slot.event = event;
      slot.seenIn = version;
    }
    for (const slot of slots) {
      if (slot.event && slot.seenIn < version) Object.assign(slot, { event: undefined, changedIn: version });
    }
  }

  return {
    update({ events, verdict, logs, findings, rejected, rejectedCount, others, heartbeats }, divergence) {
      version++;
      // Most reports bring only a newer checkpoint, and the very same list of events.
      if (events !== listed) take(events);
      const value = { findings, rejected, rejectedCount, others, divergence };
      if (JSON.stringify(value) !== JSON.stringify(problems.value)) problems = { value, changedIn: version };
      state = { verdict: divergence?.count ? "found" : verdict, logs, anchors: describeAnchors(heartbeats) };
      wakeAll();
    },

    progress(done, total) {
      const percent = Math.floor((100 * done) / Math.max(1, total));
      if (state.verdict || percent === state.percent) return;
      version++;
      state = { ...state, percent };
      wakeAll();
    },

    fail(failure) {
      version++;
      state = { ...state, failure };
      wakeAll();
    },

    async newsSince(seen, maxWaitMs) {
      if (seen < version) return;
      await new Promise<void>((resolve) => {
        const wake = (): void => {
          clearTimeout(timer);
          waiting.delete(wake);
          resolve();
        };
        const timer = setTimeout(wake, maxWaitMs);
        waiting.add(wake);
      });
    },

    wakeAll,

    changesSince(seen) {
      const changed = slots.filter(({ changedIn }) => changedIn > seen);
      return {
        version,
        ...state,
        rows: changed.flatMap(({ id, event }) => (event ? rowOf(id, event) : [])),
        removed: changed.flatMap(({ id, event }) => (event ? [] : id)),
        problems: problems.changedIn > seen ? problems.value : undefined,
      };
    },

    event: (id) => slots[id]?.event,
  };
}

/** What all the receipts of one event share, so that a copy from a second log does not make a new row. */
function identityOf(event: AgentEvent): string {
  const { kid, tokenReference, timestamp, inputHash, outputHash, status, outcome, actionType } = event;
  const second = timestamp.slice(0, 19);
  return [kid, tokenReference, second, inputHash, outputHash, status, outcome, actionType].join(" ");
}

function differs(a: AgentEvent, b: AgentEvent): boolean {
  return (
    a.count !== b.count ||
    a.receipts.length !== b.receipts.length ||
    a.timestamp !== b.timestamp ||
    a.service !== b.service ||
    a.agent !== b.agent ||
    a.flags.join() !== b.flags.join()
  );
}

function rowOf(id: number, event: AgentEvent): Row {
  const { timestamp, service, actionType, status, outcome, agent, count, flags } = event;
  const isOffClock = flags.includes("clock-ahead") || flags.includes("logged-late");
  return {
    id,
    time: Date.parse(timestamp),
    logged: isOffClock ? Date.parse(event.integratedTime) : undefined,
    service,
    actionType,
    status,
    outcome,
    agent,
    count: count > 1 ? count : undefined,
    flags: flags.length > 0 ? flags : undefined,
  };
}
