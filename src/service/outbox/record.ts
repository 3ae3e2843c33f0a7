import { crc32 } from "node:zlib";
import { toText } from "../../crypto/bytes.ts";

// A journal is lines of `CRC-32 in hex, a space, JSON`, and then zeros. A line takes effect whole
// or not at all, and damage to one leaves the others readable.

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
  /** Whether a whole line failed its checksum. */
  damaged: boolean;
}

export function replay(file: Buffer): Replay {
  const entries = new Map<number, Stored>();
  let size = 0;
  let damaged = false;
  for (let end = file.indexOf("\n"); end >= 0; end = file.indexOf("\n", size)) {
    const json = file.subarray(size + 9, end);
    const isIntact = json.length > 0 && file.toString("latin1", size, size + 8) === checksum(json);
    size = end + 1;
    damaged ||= !isIntact;
    if (!isIntact) continue;
    const { put = [], done = [] } = JSON.parse(json.toString());
    for (const entry of put)
      entries.set(entry.id, { ...entry, envelope: Buffer.from(entry.envelope, "base64") });
    for (const id of done) entries.delete(id);
  }
  return { entries: [...entries.values()], size, damaged };
}

function line(record: object): Buffer {
  const json = JSON.stringify(record);
  return Buffer.from(`${checksum(json)} ${json}\n`);
}

function checksum(json: string | Buffer): string {
  return crc32(json).toString(16).padStart(8, "0");
}
