import { setImmediate } from "node:timers/promises";
import type { Placement, Refusal } from "../src/client/log-api.ts";
import { equalBytes, toHex } from "../src/crypto/bytes.ts";
import { appendLeafHash, type Frontier, frontierRoot, readFrontier } from "../src/tlog/frontier.ts";
import { IndexTree } from "../src/tlog/index-tree.ts";
import { encodeLeaf, type Leaf } from "../src/tlog/leaf.ts";
import { hashLeaf } from "../src/tlog/merkle.ts";
import { chainsToSave, replayIndex } from "./index-replay.ts";
import { type LogStore, type NewLeaf, type ReceiptKey, storeDamaged } from "./store/log-store.ts";
import { holdsTree, readSoundLeaves } from "./stored-tree.ts";

/** Past this, what is queued waits for the next batch, so that hashing one never holds the process for long. */
const BATCH_TARGET = 8192;
/** No witness has confirmed the clock when the first leaf is made, and no later leaf can be earlier. */
const FIRST_LEAF_TIME = 1;

export interface Submission extends ReceiptKey {
  envelope: Uint8Array;
  /** The last word on an envelope that the log does not hold yet, given the time that it would get. */
  refusal?(time: number): Refusal | undefined;
}

export type Outcome = Placement | Refusal;

interface Sequencer {
  /** Resolves once each placement is on disk. If it rejects, sending the same again is safe. */
  sequence(submissions: readonly Submission[]): Promise<Outcome[]>;
}

interface SequencerOptions {
  store: LogStore;
  bits: number;
  /** The time for a batch. It throws while the clock or the store is not to be trusted. */
  clock(): Promise<number>;
}

interface Waiting {
  submissions: readonly Submission[];
  resolve(outcomes: Outcome[]): void;
  reject(reason: unknown): void;
}

/** Gives envelopes their places, a batch at a time. What arrives during one commit makes the next. */
export async function openSequencer({ store, bits, clock }: SequencerOptions): Promise<Sequencer> {
  const index = { tree: new IndexTree(bits), size: 0 };
  let frontier: Frontier = { size: 0, hashes: [] };
  let lastTime = 0;
  const queue: Waiting[] = [];
  let isDraining = false;

  /** Takes in what other processes have committed, or what this one did without hearing so. */
  async function catchUp(): Promise<void> {
    const size = await store.readSize();
    const stored = await readFrontier(size, store.readHashes);
    const old = { size: frontier.size, root: frontierRoot(frontier) };
    const head = { size, root: frontierRoot(stored) };
    if (size === old.size && equalBytes(head.root, old.root)) return;
    if (!(await holdsTree(store, old, head)))
      throw storeDamaged(`its ${size} leaves do not extend the ${old.size} that it held before`);
    lastTime = (await replayIndex(index, size, store)).time;
    frontier = stored;
  }

  /** Appends the receipts and an index leaf. Unless it returns true, memory is as it was. */
  async function commit(receipts: readonly Submission[], time: number): Promise<boolean> {
    const { tree } = index;
    const start = frontier.size;
    const next = { size: start, hashes: [...frontier.hashes] };
    const grow = (leaf: Leaf, receipt?: ReceiptKey): NewLeaf => {
      const bytes = encodeLeaf(leaf);
      const hashes: Uint8Array[] = [];
      appendLeafHash(next, hashLeaf(bytes), (_level, _index, hash) => hashes.push(hash));
      return { bytes, hashes, receipt };
    };
    const undo = receipts.map(({ bucket }) => ({ bucket, chain: tree.chain(bucket) }));
    try {
      const leaves = receipts.map(({ envelope, reference, bucket, digest }) => {
        tree.add({ reference, index: next.size });
        return grow({ type: "receipt", time, envelope }, { reference, bucket, digest });
      });
      leaves.push(grow({ type: "index", time, bits, root: tree.root() }));
      if (!(await store.commit({ start, leaves, chains: chainsToSave(tree, start, next.size) })))
        return false;
      frontier = next;
      index.size = next.size;
      lastTime = time;
      return true;
    } finally {
      if (frontier !== next) for (const { bucket, chain } of undo) tree.setChain(bucket, chain);
    }
  }

  async function findPlacements(submissions: readonly Submission[]): Promise<(Placement | undefined)[]> {
    const found = await store.findReceipts(submissions);
    const leaves = (
      await readSoundLeaves(
        store,
        found.filter((at) => at !== undefined),
      )
    ).values();
    return found.map((at, i) => {
      if (at === undefined) return undefined;
      const leaf = leaves.next().value as Leaf;
      if (leaf.type === "receipt" && equalBytes(leaf.envelope, (submissions[i] as Submission).envelope))
        return { index: at, time: leaf.time };
      throw storeDamaged(`leaf ${at} is not the receipt that it is listed as`);
    });
  }

  async function place(submissions: readonly Submission[], now: number): Promise<Outcome[]> {
    // A lost race means that another process made progress, so this cannot spin for nothing.
    for (;;) {
      await catchUp();
      const time = Math.max(lastTime, now);
      const held = await findPlacements(submissions);
      const added: Submission[] = [];
      const placed = new Map<string, Placement>();
      const outcomes = submissions.map((submission, i) => {
        const digest = toHex(submission.digest);
        const outcome = held[i] ?? placed.get(digest) ?? submission.refusal?.(time);
        if (outcome) return outcome;
        const placement = { index: frontier.size + added.push(submission) - 1, time };
        placed.set(digest, placement);
        return placement;
      });
      if (added.length === 0 || (await commit(added, time))) return outcomes;
    }
  }

  function takeBatch(): Waiting[] {
    let count = 0;
    const over = queue.findIndex(({ submissions }) => {
      count += submissions.length;
      return count >= BATCH_TARGET;
    });
    return queue.splice(0, over < 0 ? queue.length : over + 1);
  }

  async function drain(): Promise<void> {
    isDraining = true;
    while (queue.length > 0) {
      // All that arrives in this turn of the event loop, or while other processes commit, shares the batch.
      await setImmediate();
      let batch: Waiting[] | undefined;
      try {
        const now = await clock();
        await store.inTurn(async () => {
          batch = takeBatch();
          const outcomes = await place(
            batch.flatMap(({ submissions }) => submissions),
            now,
          );
          let end = 0;
          for (const { submissions, resolve } of batch) {
            end += submissions.length;
            resolve(outcomes.slice(end - submissions.length, end));
          }
        });
      } catch (thrown) {
        for (const { reject } of batch ?? queue.splice(0)) reject(thrown);
      }
    }
    isDraining = false;
  }

  // A log begins with the index of nothing. If another process writes it first, that one serves.
  if ((await store.readSize()) === 0) await commit([], FIRST_LEAF_TIME);
  await catchUp();

  return {
    sequence: (submissions) =>
      new Promise((resolve, reject) => {
        if (submissions.length === 0) return resolve([]);
        queue.push({ submissions, resolve, reject });
        if (!isDraining) void drain();
      }),
  };
}
