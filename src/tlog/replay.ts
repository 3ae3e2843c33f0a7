import { Tokenizer } from "cborg";
import { equalBytes, joinBytes, readU64, splitBytes, u64 } from "../crypto/bytes.ts";
import { sha256 } from "../crypto/primitives.ts";
import { expected, SelloError } from "../error.ts";
import { decodeCbor } from "../receipt/cbor.ts";
import { TOKEN_REFERENCE } from "../receipt/header.ts";
import { appendLeafHash, type Frontier } from "./frontier.ts";
import { IndexTree } from "./index-tree.ts";
import { decodeLeaf, type IndexLeaf, type Leaf, type ReceiptLeaf } from "./leaf.ts";
import { HASH_BYTES, subtreesOf } from "./merkle.ts";
import { EMPTY_CHAIN } from "./reference-index.ts";

const MAX_AHEAD_MS = 60_000;
const COSE_SIGN1_TAG = 0xd2;
const ARRAY_OF_FOUR = 0x84;

/** A leaf that has been shown to lie under a root that its log signed. */
export interface VerifiedLeaf {
  bytes: Uint8Array;
  hash: Uint8Array;
}

export interface ReplayedReceipt extends ReceiptLeaf {
  index: number;
  reference: Uint8Array;
}

/** A leaf that breaks the log's rules. */
export class LeafFault extends SelloError {
  readonly index: number;

  constructor(code: string, index: number, problem: string) {
    super(code, `leaf ${index} is bad: ${problem}`);
    this.index = index;
  }
}

/** Holds a log to its rules, leaf by leaf from the first, in memory that does not grow with it. */
export class Replay {
  /** The tree of the leaves replayed so far. */
  readonly frontier: Frontier = { size: 0, hashes: [] };
  #receipts = 0;
  #time = 0;
  #endsWithIndex = false;
  #index: IndexTree | undefined;

  get size(): number {
    return this.frontier.size;
  }

  get receipts(): number {
    return this.#receipts;
  }

  /** Takes the next leaf, and returns it if it is a receipt. A `LeafFault` leaves the replay as it was. */
  add({ bytes, hash }: VerifiedLeaf, now: number): ReplayedReceipt | undefined {
    const leaf = this.#decode(bytes);
    this.#checkTime(leaf.time, now);
    let receipt: ReplayedReceipt | undefined;
    if (leaf.type === "index") this.#checkIndex(leaf);
    else receipt = this.#link(leaf);
    this.#time = leaf.time;
    this.#endsWithIndex = leaf.type === "index";
    appendLeafHash(this.frontier, hash);
    return receipt;
  }

  /** Insists that a checkpoint may end here. */
  checkEnd(): void {
    if (this.#endsWithIndex) return;
    if (this.size === 0)
      throw this.#fault("first-leaf-not-index", "it is absent; a log begins with an index");
    throw new LeafFault("last-leaf-not-index", this.size - 1, "it ends a checkpoint, but is not an index");
  }

  /** `u64 size ‖ u64 receipts ‖ u64 time ‖ u8 ends with index ‖ u8 bits ‖ frontier ‖ chains ‖ SHA-256`. */
  snapshot(): Uint8Array {
    const state = joinBytes([
      ...[this.size, this.#receipts, this.#time].map(u64),
      Uint8Array.of(Number(this.#endsWithIndex), this.#index?.bits ?? 0),
      ...this.frontier.hashes,
      ...(this.#index ? [this.#index.chains] : []),
    ]);
    return joinBytes([state, sha256(state)]);
  }

  /**
   * Goes on from the end of a batch that the caller holds, and counts receipts from there.
   *
   * @param index The replay keeps this up to date.
   */
  static from(frontier: Frontier, index: IndexTree, time: number): Replay {
    const replay = new Replay();
    Object.assign(replay.frontier, { size: frontier.size, hashes: [...frontier.hashes] });
    replay.#index = index;
    replay.#time = time;
    replay.#endsWithIndex = frontier.size > 0;
    return replay;
  }

  /** The inverse of `snapshot`. Damaged bytes give undefined, lest an honest log be blamed for them. */
  static restore(snapshot: Uint8Array): Replay | undefined {
    const state = snapshot.subarray(0, -HASH_BYTES);
    if (!equalBytes(sha256(state), snapshot.subarray(-HASH_BYTES))) return undefined;
    const replay = new Replay();
    replay.frontier.size = readU64(state, 0);
    replay.#receipts = readU64(state, 8);
    replay.#time = readU64(state, 16);
    replay.#endsWithIndex = state[24] === 1;
    const chainsAt = 26 + subtreesOf(0, replay.size).length * HASH_BYTES;
    replay.frontier.hashes = splitBytes(Uint8Array.from(state.subarray(26, chainsAt)), HASH_BYTES) ?? [];
    if (replay.size === 0) return replay;
    replay.#index = new IndexTree(state[25] as number);
    for (let at = chainsAt, bucket = 0; at < state.length; at += HASH_BYTES, bucket++) {
      const chain = state.subarray(at, at + HASH_BYTES);
      if (!equalBytes(chain, EMPTY_CHAIN)) replay.#index.setChain(bucket, chain);
    }
    return replay;
  }

  #decode(bytes: Uint8Array): Leaf {
    try {
      return decodeLeaf(bytes);
    } catch (thrown) {
      const { code, message } = expected(thrown);
      throw this.#fault(code, message);
    }
  }

  #checkTime(time: number, now: number): void {
    if (time >= this.#time && time <= now + MAX_AHEAD_MS) return;
    const [its, previous, ours] = [time, this.#time, now].map((ms) => new Date(ms).toISOString());
    throw time < this.#time
      ? this.#fault("time-decreased", `its time, ${its}, is before the previous leaf's, ${previous}`)
      : this.#fault(
          "time-ahead",
          `its time, ${its}, is over a minute ahead of ${ours}, unless this clock is slow`,
        );
  }

  #checkIndex({ bits, root }: IndexLeaf): void {
    const index = this.#index ?? new IndexTree(bits);
    if (bits !== index.bits)
      throw this.#fault("index-bits-changed", `its index has ${bits} bits; the log began with ${index.bits}`);
    if (!equalBytes(root, index.root()))
      throw this.#fault("index-root-wrong", "its root is not the index of the receipts before it");
    this.#index = index;
  }

  #link({ time, envelope }: ReceiptLeaf): ReplayedReceipt {
    if (!this.#index) throw this.#fault("first-leaf-not-index", "a log begins with an index, not a receipt");
    const reference = referenceOf(envelope);
    if (!reference) throw this.#fault("reference-missing", "its envelope shows no token reference");
    const receipt: ReplayedReceipt = { type: "receipt", time, envelope, index: this.size, reference };
    this.#index.add(receipt);
    this.#receipts++;
    return receipt;
  }

  #fault(code: string, problem: string): LeafFault {
    return new LeafFault(code, this.size, problem);
  }
}

/**
 * Reads only what the index needs. A leaf is there for ever, so an auditor that also judged
 * versions, algorithms or sizes would stop for good at the first receipt newer than itself.
 */
function referenceOf(envelope: Uint8Array): Uint8Array | undefined {
  const start = envelope[0] === COSE_SIGN1_TAG ? 1 : 0;
  if (envelope[start] !== ARRAY_OF_FOUR) return undefined;
  try {
    const headerBytes = new Tokenizer(envelope.subarray(start + 1), {}).next().value;
    if (!(headerBytes instanceof Uint8Array)) return undefined;
    const header = decodeCbor(headerBytes, "header-malformed", "the protected header");
    const reference = header instanceof Map && header.get(TOKEN_REFERENCE);
    return reference instanceof Uint8Array && reference.length === HASH_BYTES ? reference : undefined;
  } catch {
    return undefined;
  }
}
