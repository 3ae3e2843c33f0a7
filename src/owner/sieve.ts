import { LRUCache } from "lru-cache";
import { toHex } from "../crypto/bytes.ts";
import { expected } from "../error.ts";
import type { Registry } from "../identity/registry.ts";
import { parseEnvelope } from "../receipt/envelope.ts";
import { decodeLeaf } from "../tlog/leaf.ts";
import { inBatches, type PlacedLeaf, packLeaves } from "./batch.ts";
import type { Inspection } from "./inspect.ts";
import type { Inspector } from "./inspector.ts";

/** Forgetting a pair costs only one more trial. */
const MAX_REMEMBERED_BYTES = 8 * 1024 * 1024;
/** A receipt that fails in one of these ways may be anyone's. Any later failure comes after it has opened. */
const UNOPENED = ["kid-unknown", "signature-invalid", "decryption-failed"];
const SHORT_BYTE_STRING = 0x58;
/** How a header begins that has only the five labels that every receipt needs. */
const MAP_OF_FIVE = 0xa5;

export interface Sifted extends PlacedLeaf {
  inspection: Inspection;
}

interface Candidate extends PlacedLeaf {
  time: number;
  pair: string;
}

/**
 * Picks the owner's receipts out of a log's, trying as few as it safely can. A service seals all of a
 * token's receipts to the same keys, so one that it really signed for someone else rules out that pair of
 * `kid` and reference. Nothing less does, or anyone could plant an entry to hide a token.
 */
export class Sieve {
  /** The pairs that are someone else's, each with the time from which its key is revoked. */
  readonly #foreign = new LRUCache<string, number>({
    maxSize: MAX_REMEMBERED_BYTES,
    sizeCalculation: (_, pair) => pair.length,
  });
  readonly #own = new Set<string>();
  readonly #log: string;
  readonly #registry: Registry;

  constructor(log: string, registry: Registry) {
    this.#log = log;
    this.#registry = registry;
  }

  /**
   * The leaves that are the owner's, valid or not. Give it leaves in log order.
   *
   * @param onTried Hears of every leaf that was not skipped.
   */
  async sift(
    leaves: readonly PlacedLeaf[],
    inspector: Inspector,
    onTried?: (tried: Inspection) => void,
  ): Promise<Sifted[]> {
    const own: Sifted[] = [];
    const attempt = async (candidates: Candidate[]): Promise<void> => {
      const jobs = Array.from(inBatches(candidates), (batch) =>
        inspector.inspect({ log: this.#log, batch: packLeaves(batch) }),
      );
      for (const [i, inspection] of (await Promise.all(jobs)).flat().entries()) {
        const candidate = candidates[i] as Candidate;
        onTried?.(inspection);
        if (this.#isOwn(candidate, inspection))
          own.push({ index: candidate.index, leaf: candidate.leaf, inspection });
        else this.#ruleOut(candidate, inspection);
      }
    };

    // The first of each new pair goes ahead alone, since it mostly settles the rest.
    const [first, rest]: [Candidate[], Candidate[]] = [[], []];
    const trying = new Set<string>();
    for (const { index, leaf } of leaves) {
      const candidate = candidateOf(index, leaf);
      if (!candidate || this.#isRuledOut(candidate)) continue;
      (trying.has(candidate.pair) && !this.#own.has(candidate.pair) ? rest : first).push(candidate);
      trying.add(candidate.pair);
    }
    await attempt(first);
    await attempt(rest.filter((candidate) => !this.#isRuledOut(candidate)));
    return own.sort((a, b) => a.index - b.index);
  }

  /** The same, for leaves that an earlier scan picked and that have been inspected again. */
  recognise(leaves: readonly PlacedLeaf[], inspections: readonly Inspection[]): Sifted[] {
    return leaves.flatMap(({ index, leaf }, i) => {
      const [candidate, inspection] = [candidateOf(index, leaf), inspections[i] as Inspection];
      return candidate && this.#isOwn(candidate, inspection) ? { index, leaf, inspection } : [];
    });
  }

  /**
   * Under a key that was revoked later, the trial may have been a thief's, backdated by the log. It
   * then hides no valid receipt, since witnesses saw whatever follows it later still.
   */
  #isRuledOut({ pair, time }: Candidate): boolean {
    return time < (this.#foreign.get(pair) ?? 0) && !this.#own.has(pair);
  }

  #ruleOut({ pair, time }: Candidate, { placed, failure }: Inspection): void {
    if (!placed || failure?.code !== "decryption-failed") return;
    const revokedAt = this.#registry.revoked.get(placed.kid) ?? Infinity;
    if (time < revokedAt) this.#foreign.set(pair, revokedAt);
  }

  /** Once one of a pair's receipts has opened, those that do not are the owner's business too. */
  #isOwn({ pair }: Candidate, { placed, failure }: Inspection): boolean {
    if (placed && !UNOPENED.includes(failure?.code ?? "")) this.#own.add(pair);
    return this.#own.has(pair);
  }
}

/** Undefined for an index, and for a malformed leaf, which the replay reports. */
function candidateOf(index: number, leaf: Uint8Array): Candidate | undefined {
  try {
    const decoded = decodeLeaf(leaf);
    return decoded.type === "receipt"
      ? { index, leaf, time: decoded.time, pair: pairOf(decoded.envelope) }
      : undefined;
  } catch (thrown) {
    expected(thrown);
    return undefined;
  }
}

/**
 * The envelope up to the end of its protected header, which holds the `kid` and the reference.
 * Parsing a million envelopes would take longer than all the rest of a scan. What a malformed one
 * gives does not matter: only the text of a valid one is ever ruled out, and that fixes its header.
 */
function pairOf(envelope: Uint8Array): string {
  const [, type, high = 0, low = 0] = envelope;
  const start = type === SHORT_BYTE_STRING ? 3 : 4;
  if (envelope[start] !== MAP_OF_FIVE) {
    // Wrapped secrets make each header unlike any other.
    const { kid, tokenReference, logUrl, wrappedSecrets } = parseEnvelope(envelope).header;
    return `${toHex(kid)} ${toHex(tokenReference)} ${wrappedSecrets.length} ${logUrl}`;
  }
  const end = start + (type === SHORT_BYTE_STRING ? high : high * 256 + low);
  return Buffer.from(envelope.buffer, envelope.byteOffset, Math.min(end, envelope.length)).toString("latin1");
}
