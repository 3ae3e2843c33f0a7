import { z } from "zod";
import { MAX_CONARIUM_SNAPSHOT_BYTES } from "../../limits.ts";
import { type Document, readDocument } from "./document.ts";
import { parseInstant, TIME_ADVICE } from "./time.ts";

export const SNAPSHOT_VERSION = "conarium-dbsnapshot/0.1";
export const SERVER_FORMAT = 1;

const count = z.int().min(0);
const qualifiedNames = z.array(z.tuple([z.string(), z.string()]));

const entry = z.object({
  // Past 2^53 a number has lost digits. Two that then look alike are refused as duplicates.
  queryid: z.union([z.string().min(1), z.number().transform(String)], {
    error: "a queryid must be a string or a number; it is null to a user without pg_read_all_stats",
  }),
  /** Null once the server has had to discard its statements' texts. */
  query: z.string().nullable(),
  calls: count,
  /** Ours: how many of the calls were in other databases. */
  callsElsewhere: count.optional(),
  /** Ours, from PostgreSQL 17: when counting began. */
  since: z.string().optional(),
});

/** Ours: what the counters and the statements' texts do not say by themselves. */
const server = z.object({
  format: z.literal(SERVER_FORMAT, { error: "its format is unknown; upgrade sello-receipts to read it" }),
  database: z.string(),
  resetAt: z.string(),
  evictions: count,
  /** Whether statements that differ only in a table's schema share a counter. */
  mergesSchemas: z.boolean(),
  schemas: z.array(z.string()),
  /** The tables, views and sequences that the role can reach, as [schema, name]. */
  relations: qualifiedNames,
  /** The database's own functions and procedures that it can call, whose bodies may read anything. */
  routines: qualifiedNames,
});

const schema = z.object({
  v: z.literal(SNAPSHOT_VERSION),
  ts: z.string().refine((text) => parseInstant(text) !== undefined, TIME_ADVICE),
  role: z.string().min(1),
  source: z.string().min(1),
  entries: z.array(entry),
  sello: server.optional(),
});

/** A database's counters for one role at one time. */
export type Snapshot = z.infer<typeof schema>;
export type Entry = z.infer<typeof entry>;
export type Server = z.infer<typeof server>;

export function readSnapshot(path: string): Promise<Document<Snapshot>> {
  return readDocument(path, schema, { what: "snapshot", maxBytes: MAX_CONARIUM_SNAPSHOT_BYTES });
}
