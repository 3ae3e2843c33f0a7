import type { Status } from "../receipt/body.ts";
import type { Outcome } from "../receipt/own-fields.ts";
import type { Json } from "./fields-json.ts";

// What `reconstruct` returns and `--json` prints. Times are RFC 3339 in UTC, and hashes are lowercase hex.

export interface Report {
  /** The worst of what follows: `found` outranks `unchecked`, which outranks `verified`. */
  verdict: "verified" | Finding["severity"];
  /** Oldest first. */
  events: AgentEvent[];
  /** The first 1,000 entries that failed a check, for each log and code. */
  rejected: Rejection[];
  /** How many failed in all. */
  rejectedCount: number;
  findings: Finding[];
  logs: LogReport[];
  /** If services were named: how many entries others posted. `service` is null for keys that no registry has. */
  others: { service: string | null; count: number }[];
  /** If there are anchors: one for each anchor and token. Heartbeats are not among the events. */
  heartbeats?: AnchorReport[];
}

export interface AnchorReport {
  agent?: string;
  service: string;
  tokenReference: string;
  /** Whether the owner's token or record names this anchor. If not, the schedule is the anchor's own word. */
  named: boolean;
  /** In seconds. */
  interval: number;
  from: string;
  until: string;
  count: number;
  last: string | null;
  /** How many reached a log over an interval after they were made, as in its outage. They are no silence. */
  delayed: number;
  longestDelayMs: number;
}

/** The receipts that the protocol treats as one event. */
export interface AgentEvent {
  /** The label of its token or reference, if that has one. */
  agent?: string;
  service: string;
  actionType: string;
  status: Status;
  /** Set where the status alone would mislead. */
  outcome?: Outcome;
  /** When the action completed, by the service's clock. */
  timestamp: string;
  /** When a log first took one of its receipts, by that log's clock. */
  integratedTime: string;
  /** When a log took the last of them, if that was later. */
  lastIntegratedTime?: string;
  inputHash: string;
  outputHash: string;
  /** How many distinct calls the service claims in it. */
  count: number;
  kid: string;
  tokenReference: string;
  /** The keys, in base64url, of the further recipients that the service says can read it. */
  recipients?: string[];
  flags: EventFlag[];
  receipts: EventReceipt[];
}

/**
 * `same-second`: the same key and token made another event in this second.
 * `replayed`: a log holds more receipts of this event than the service claims calls.
 * `clock-ahead`: the service dates it over 5 minutes after a log took it, so one of their clocks is wrong.
 * `logged-late`: no log took it until over 10 minutes after its date: it waited in an outbox, or is backdated.
 * `unknown-token`: a scan found it under none of the tokens that the owner gave.
 */
export type EventFlag = "same-second" | "replayed" | "clock-ahead" | "logged-late" | "unknown-token";

export interface EventReceipt {
  log: string;
  index: number;
  /** The receipt's service-defined fields, by service identifier. */
  fields: Record<string, Json>;
}

export interface Rejection {
  log: string;
  index: number;
  code: string;
  message: string;
}

export interface Finding {
  code: string;
  message: string;
  /** `found`: something is wrong. `unchecked`: something could not be checked. */
  severity: "found" | "unchecked";
  log?: string;
  /** For a gap or a silence: whether the missing receipts may yet arrive. */
  mayBeLate?: boolean;
  /** For a stretch without heartbeats. It is `open` if none has come since, and `until` is then as far as was checked. */
  silence?: { service: string; tokenReference: string; from: string; until: string; open: boolean };
  /** For a fork: the file that proves it. */
  evidence?: string;
}

/**
 * `proven`: nothing was left out, even if the log is dishonest.
 * `attested`: the answer matches the log's own index, which only the log vouches for.
 * `unknown`: something may be missing.
 */
export type Completeness = "proven" | "attested" | "unknown";

export interface LogReport {
  url: string;
  completeness: Completeness;
  /** The answer covers what the log had accepted by then. Null if no checkpoint verified. */
  asOf: string | null;
  size: number | null;
  witnesses: string[];
  /** For a private lookup: the fewest references under any prefix that was asked for. */
  hiddenAmong?: number;
}

export function verdictOf({
  rejectedCount,
  findings,
}: Pick<Report, "rejectedCount" | "findings">): Report["verdict"] {
  if (rejectedCount > 0 || findings.some(({ severity }) => severity === "found")) return "found";
  return findings.length > 0 ? "unchecked" : "verified";
}
