import type { AgentEvent, LogReport, Report } from "../src/owner/report.ts";

// What the server tells the page.

/** As much of an event as the timeline and the chart need. The rest is fetched when it is opened. */
export interface Row extends Pick<AgentEvent, "service" | "actionType" | "status" | "outcome" | "agent"> {
  /** The same for as long as the server runs. */
  id: number;
  /** By the service's clock, in Unix milliseconds. */
  time: number;
  /** By the log's clock. Left out unless the two are far apart. */
  logged?: number;
  /** Left out if 1. */
  count?: number;
  /** Left out if none. */
  flags?: AgentEvent["flags"];
}

export interface Problems extends Pick<Report, "findings" | "rejected" | "rejectedCount" | "others"> {
  /** If traces were given. */
  divergence?: Comparison;
}

export interface Comparison {
  summary: string;
  /** How many calls are hidden, claimed or altered. */
  count: number;
  /** The first of each kind. `code` says why it cannot be told. */
  entries: { kind: "hidden" | "claimed" | "altered" | "cannotTell"; code: string; message: string }[];
  unlisted: number;
}

/** What differs from the version that the page last saw. Version 0 is before anything. */
export interface Changes {
  version: number;
  /** New or altered. */
  rows: Row[];
  removed: number[];
  /** How far the first check has come, until there is a verdict. */
  percent?: number;
  verdict?: Report["verdict"];
  logs: LogReport[];
  /** A line for each anchor's heartbeats. */
  anchors?: string[];
  /** Left out if they are as before. */
  problems?: Problems;
  /** Why the latest check failed, if it did. All the rest is then from the check before. */
  failure?: string;
}

/** How long the server holds a request for changes when there are none. */
export const HOLD_MS = 20_000;
