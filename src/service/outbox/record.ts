import { crc32 } from "node:zlib";
import { toText } from "../../crypto/bytes.ts";
import { isObject, member } from "../../json.ts";

// A journal is lines of `CRC-32 in hex, a space, JSON`, and then zeros. A line takes effect whole
// or not at all, and damage to one leaves the others readable.

const BASE64 = /^[A-Za-z0-9+/]+={0,2}$/;

/** One receipt, sealed for one log. */
export interface Sealed {
  log: string;
  envelope: Uint8Array;
}

export interface Stored extends Sealed {
  /** Unique in its file. A later one with the same id replaces it. */
  id: number;
  /** When it was stored, in Unix milliseconds. */
  at: number;
  /** It is the `interrupted` receipt of a call that has not finished. */
  running?: boolean;
  /** Then no process stays alive to send it. This is not written to the journal. */
  isHeartbeat?: boolean;
  /** Why its log will not take it. */
  refusal?: { code: string; message: string };
}

export function putRecord(entries: readonly Stored[]): Buffer {
  return line({
    put: entries.map(({ id, at, log, running, refusal, envelope }) => ({
      id,
      at,
      log,
      running: running || undefined,
      refusal,
      envelope: toText(envelope, "base64"),
    })),
  });
}

export function doneRecord(entries: readonly Stored[]): Buffer {
  return line({ done: entries.map(({ id }) => id) });
}

/** At least what `putRecord` takes for this entry alone. */
export function recordBytes({ log, envelope }: Sealed): number {
  return 128 + log.length + Math.ceil(envelope.length / 3) * 4;
}

export interface Replay {
  /** What was put and is not done. */
  entries: Stored[];
  /** Where the last whole line ends. What follows is a write that a crash cut short, and that nobody was promised. */
  size: number;
  /** What is wrong with the first whole line that could not be used. */
  damage?: string;
}

export function replay(file: Buffer): Replay {
  const entries = new Map<number, Stored>();
  let size = 0;
  let damage: string | undefined;
  for (let end = file.indexOf("\n"), number = 1; end >= 0; end = file.indexOf("\n", size), number++) {
    const json = file.subarray(size + 9, end);
    const isIntact = json.length > 0 && file.toString("latin1", size, size + 8) === checksum(json);
    size = end + 1;
    const record = isIntact ? parseRecord(json.toString()) : undefined;
    if (!record) {
      damage ??= `line ${number} ${isIntact ? "has a good checksum but is not a record of this format" : "fails its checksum"}`;
      continue;
    }
    for (const entry of record.put)
      entries.set(entry.id, { ...entry, envelope: Buffer.from(entry.envelope, "base64") });
    for (const id of record.done) entries.delete(id);
  }
  return { entries: [...entries.values()], size, damage };
}

type Written = Omit<Stored, "envelope"> & { envelope: string };

function parseRecord(json: string): { put: Written[]; done: number[] } | undefined {
  let record: unknown;
  try {
    record = JSON.parse(json);
  } catch {
    return undefined;
  }
  if (!isObject(record) || !("put" in record || "done" in record)) return undefined;
  const { put = [], done = [] } = record;
  const isSound =
    Array.isArray(put) && put.every(isWritten) && Array.isArray(done) && done.every(Number.isInteger);
  return isSound ? { put, done } : undefined;
}

function isWritten(entry: unknown): entry is Written {
  if (!isObject(entry)) return false;
  const { id, at, log, running = false, refusal, envelope } = entry;
  return (
    Number.isInteger(id) &&
    typeof at === "number" &&
    typeof log === "string" &&
    typeof running === "boolean" &&
    (refusal === undefined ||
      ["code", "message"].every((name) => typeof member(refusal, name) === "string")) &&
    typeof envelope === "string" &&
    BASE64.test(envelope)
  );
}

function line(record: object): Buffer {
  const json = JSON.stringify(record);
  return Buffer.from(`${checksum(json)} ${json}\n`);
}

function checksum(json: string | Buffer): string {
  return crc32(json).toString(16).padStart(8, "0");
}
