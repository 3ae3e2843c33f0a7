import { lookUpPrefix, type PrefixLeaf } from "../client/prefix-lookup.ts";
import { toHex } from "../crypto/bytes.ts";
import { expected } from "../error.ts";
import { parseEnvelope } from "../receipt/envelope.ts";
import { decodeLeaf, MAX_INDEX_BITS } from "../tlog/leaf.ts";
import { bucketOf } from "../tlog/reference-index.ts";
import type { WitnessedCheckpoint } from "../tlog/witnessed.ts";
import { kidMark, type PrefixPosition } from "./prefix-state.ts";
import type { LogSource, Visit } from "./visit.ts";

const MAX_COUNTED = 100_000;
/** A reference's leaves wait in memory to be saved, so a reading in which any may have more is not saved. */
export const MAX_HELD_BYTES = 32 * 1024 * 1024;

/** What reading a prefix has shown so far. */
export interface PrefixReading {
  /** Set at the end, if the answer was whole and went further. */
  reached?: PrefixPosition;
  /** In hex, up to a limit. */
  references: Set<string>;
  kids: Set<number>;
  bytes: number;
  isTooLarge: boolean;
}

export interface PrefixPage {
  checkpoint: WitnessedCheckpoint;
  leaves: (PrefixLeaf & { hex: string })[];
}

/**
 * Reads a prefix, and holds every leaf under it to the same checks. It knows none of the owner's
 * references. Otherwise a log could spoil one reference's receipts, and see whether the owner asks again.
 */
export async function* readPrefix(
  { api, log }: LogSource,
  visit: Visit,
  prefix: string,
  after: PrefixPosition | undefined,
  reading: PrefixReading,
): AsyncGenerator<PrefixPage> {
  const {
    checkpoint,
    lastTime = Infinity,
    chains,
    pages,
    faults,
  } = await lookUpPrefix(api, log, prefix, after);
  visit.rely(checkpoint);
  let isWhole = checkpoint.size > (after?.size ?? 0);
  function fault(code: string, message: string): void {
    isWhole = false;
    visit.spoil({ code, severity: "found", message: `${message} (prefix "${prefix}")` });
  }
  const bytesByBucket = new Map<number, number>();
  let previousTime = after?.time ?? 0;
  try {
    for await (const page of pages) {
      const kids = new Set<string>();
      const leaves = page.map(({ index, leaf, included, reference }) => {
        const bucket = bucketOf(reference, MAX_INDEX_BITS);
        const bytes = (bytesByBucket.get(bucket) ?? 0) + leaf.length;
        bytesByBucket.set(bucket, bytes);
        reading.isTooLarge ||= bytes > MAX_HELD_BYTES;
        reading.bytes += leaf.length;
        const hex = toHex(reference);
        if (reading.references.size < MAX_COUNTED) reading.references.add(hex);

        if (!included) fault("inclusion-invalid", `${log.url} did not prove entry ${index}`);
        const receipt = included ? receiptOf(leaf) : undefined;
        if (receipt) {
          if (receipt.time < previousTime || receipt.time > lastTime)
            fault("time-decreased", `the times of ${log.url} run backward at entry ${index}`);
          previousTime = receipt.time;
          kids.add(receipt.kid);
        }
        return { index, leaf, included, reference, hex };
      });
      for (const kid of kids) reading.kids.add(kidMark(kid));
      yield { checkpoint, leaves };
    }
  } finally {
    for (const { code, message } of faults.values()) fault(code, message);
  }
  if (isWhole) reading.reached = { size: checkpoint.size, time: lastTime, chains, kids: reading.kids };
}

/** A malformed leaf is for its own reference's owner to reject. */
function receiptOf(bytes: Uint8Array): { time: number; kid: string } | undefined {
  try {
    const leaf = decodeLeaf(bytes);
    if (leaf.type !== "receipt") return undefined;
    return { time: leaf.time, kid: toHex(parseEnvelope(leaf.envelope).header.kid) };
  } catch (thrown) {
    expected(thrown);
    return undefined;
  }
}
