import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { reconcile } from "../../src/conarium/reconcile/reconcile.ts";
import { tempDir } from "../support/temp-dir.ts";

export const START = "2027-03-01T10:00:00.000Z";
export const END = "2027-03-01T12:00:00.000Z";

/** The time so many milliseconds after another. */
export const shifted = (ts: string, ms: number) => new Date(Date.parse(ts) + ms).toISOString();

export const receipt = (objects: string[], more: object = {}) => ({
  ts: shifted(START, 1000),
  request: { tool: "query", target: "shop" },
  dataRefs: objects.map((object) => ({ source: "shop", object })),
  policy: { decision: "allow" },
  ...more,
});

export const profileWith = (more: object) => ({ v: "conarium-mapping-profile/0.1", version: "7", ...more });

export interface Story {
  /** What ran in the window: once each, or so many times. */
  ran?: (string | [string, number])[];
  receipts?: object[];
  /** Members that replace those of a snapshot. */
  before?: object;
  after?: object;
  /** What both snapshots say of the server. Without it they are another tool's. */
  server?: object;
  profile?: object;
  skew?: string;
}

/** The files of one window, as `reconcile` takes them. */
export function windowFiles({ ran = [], receipts = [], before, after, server, profile, skew }: Story) {
  const dir = tempDir();
  const file = (name: string, ...values: object[]) => {
    writeFileSync(join(dir, name), values.map((value) => `${JSON.stringify(value)}\n`).join(""));
    return join(dir, name);
  };
  const sello = server && {
    ...{ format: 1, database: "shop", resetAt: "then", evictions: 0, mergesSchemas: false },
    ...{ schemas: ["public"], relations: [], routines: [], ...server },
  };
  const common = { v: "conarium-dbsnapshot/0.1", role: "gateway", source: "pg_stat_statements", sello };
  const entries = ran.map((each, i) => {
    const [query, calls] = typeof each === "string" ? [each, 1] : each;
    return { queryid: String(i), query, calls };
  });
  return {
    before: file("before.json", { ...common, ts: START, entries: [], ...before }),
    after: file("after.json", { ...common, ts: END, entries, ...after }),
    receipts: file("receipts.jsonl", ...receipts),
    ...(profile && { profile: file("profile.json", profile) }),
    ...(skew !== undefined && { skew }),
  };
}

export const reconciled = (story: Story) => reconcile(windowFiles(story));

export const reconcileArgs = (options: object, ...more: string[]) => [
  ...["conarium", "reconcile"],
  ...Object.entries(options).flatMap(([name, value]) => [`--${name}`, value]),
  ...more,
];
