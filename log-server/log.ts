import { setMaxListeners } from "node:events";
import { type AppendReply, type LogApi, LogRefusal } from "../src/client/log-api.ts";
import type { SigningKey } from "../src/crypto/signing-key.ts";
import type { RegistrySource } from "../src/identity/registry-source.ts";
import { MAX_BATCH_BYTES, MAX_BATCH_ENVELOPES } from "../src/limits.ts";
import { proveInclusion } from "../src/tlog/merkle.ts";
import type { Policy } from "../src/tlog/policy.ts";
import type { Witness } from "../src/tlog/quorum.ts";
import { bucketOf } from "../src/tlog/reference-index.ts";
import type { AddCheckpoint } from "../src/tlog/witness-protocol.ts";
import { admit } from "./admission.ts";
import { openCheckpointSigner } from "./checkpoint-signer.ts";
import { clearBatch } from "./clearance.ts";
import { createClockGuard } from "./clock-guard.ts";
import { startCosigning } from "./cosigning.ts";
import { claimStore, describeLog, requireWhole } from "./log-setup.ts";
import { createIndexReader, readBucketPage } from "./lookup.ts";
import { proveCrowd, readPrefixPage } from "./private-lookup.ts";
import { createQuota, DEFAULT_QUOTA } from "./quota.ts";
import { batchTooLarge, logBusy, tryLater } from "./refusals.ts";
import { type Outcome, openSequencer } from "./sequencer.ts";
import { shareReads } from "./shared-reads.ts";
import { createSignatureChecker } from "./signatures.ts";
import type { LogStore } from "./store/log-store.ts";
import { readStoredTile } from "./stored-tile.ts";
import { httpWitness } from "./witness-link.ts";
import { type WitnessProgress, watchWitnesses } from "./witness-progress.ts";
import { createWitnessedHead, type Witnessed } from "./witnessed-head.ts";

const QUORUM_WAIT_MS = 5000;
/** What the log holds at once for appends that it has not yet answered. */
const MAX_PENDING_ENVELOPES = 8 * MAX_BATCH_ENVELOPES;
const MAX_PENDING_BYTES = 8 * MAX_BATCH_BYTES;

export interface LogOptions {
  /** Its `kid` is the log's origin. */
  key: SigningKey;
  /** The log closes it, also if it cannot open. */
  store: LogStore;
  /** Names the witnesses, their URLs and the quorum. */
  policy: Policy;
  /** Whose receipts to admit. Without one the log is open to any key. */
  registry?: RegistrySource;
  /** The index's size, for a new log. An existing one must agree. */
  bits?: number;
  /** New receipts a minute, for each key in the registry. */
  quota?: number;
  /** How long a request waits for the witnesses. */
  quorumWaitMs?: number;
  now?: () => number;
  /** How to reach a witness. By default, at its URL in the policy. */
  connectWitness?: (witness: Witness) => AddCheckpoint | undefined;
  /** Hears what the operator should: a witness that fails or disagrees, a write that fails, a clock that leaps. */
  onProblem?: (problem: unknown) => void;
}

export interface LogStatus {
  size: number;
  witnessedSize: number;
  pendingEnvelopes: number;
  witnesses: WitnessProgress[];
}

export interface Log extends Required<LogApi> {
  /** Its identity: its canonical URL. */
  url: string;
  status(): Promise<LogStatus>;
  /**
   * Throws whatever keeps this process from taking appends. A missing quorum does not count,
   * because an auditing witness must be able to reach the log before it cosigns.
   */
  checkReady(): Promise<void>;
  /** Refuses further appends, and resolves when those under way are answered. Reading goes on. */
  drain(): Promise<void>;
  /** Drains, and closes the store. */
  close(): Promise<void>;
}

/**
 * Opens a log, or makes it if the store is empty. It does not wait for the witnesses, since one
 * that audits must read the log's tiles first. `checkpoint()` does wait.
 */
export function openLog(options: LogOptions): Promise<Log> {
  return startLog(options).catch(async (thrown) => {
    await options.store.close();
    throw thrown;
  });
}

async function startLog(options: LogOptions): Promise<Log> {
  const { key, store, policy, registry, quorumWaitMs = QUORUM_WAIT_MS, now = Date.now } = options;
  const { connectWitness = httpWitness, onProblem = () => {} } = options;
  const watched = watchWitnesses(policy.witnesses, connectWitness);
  const { witnesses } = watched;
  const log = describeLog(key, policy, (witness) => witnesses.has(witness));
  const { url, quorum, auditors } = log;
  const bits = await claimStore(store, key, options.bits);
  await requireWhole(store);
  const signatures = createSignatureChecker();
  const admission = { url, bits, registry, signatures, quota: createQuota(options.quota ?? DEFAULT_QUOTA) };
  const stop = new AbortController();
  const stopped = stop.signal;
  setMaxListeners(0, stopped);
  const guard = createClockGuard(quorum);
  const head = createWitnessedHead(log, store, stopped);
  const signer = await openCheckpointSigner(key, store);
  const sequencer = await openSequencer({ store, bits, clock });
  const readIndex = createIndexReader(store, bits);
  const readProofHashes = shareReads(store.readHashes);
  await head.read();
  const cosigning = startCosigning({
    signer,
    logKey: log.key,
    store,
    head,
    guard,
    witnesses,
    quorum,
    auditors,
    now,
    stopped,
    onProblem,
  });
  const pending = { envelopes: 0, bytes: 0, appends: new Set<Promise<unknown>>() };
  let isDraining = false;
  let closing: Promise<void> | undefined;

  async function clock(): Promise<number> {
    // A checkpoint would queue behind the batch for LMDB's one writer. A small batch lets it go first, and grows meanwhile.
    if (pending.envelopes < MAX_BATCH_ENVELOPES) await cosigning.signed();
    return clearBatch({ store, cosigning, head, guard, quorumWaitMs, now, onProblem });
  }

  async function append(envelopes: readonly Uint8Array[], signal?: AbortSignal): Promise<AppendReply> {
    const judged = await admit(envelopes, admission);
    const outcomes = (await sequencer.sequence(judged.filter((item) => "digest" in item))).values();
    const results = judged.map((item) => ("digest" in item ? (outcomes.next().value as Outcome) : item));
    const placed = results.filter((result) => "index" in result).map((result) => result.index);
    const indexes = [...new Set(placed)].sort((a, b) => a - b);
    const last = indexes.at(-1);
    if (last === undefined) return { results, proof: null };

    cosigning.cover(last + 1);
    await head.until(() => (head.known()?.size ?? 0) > last, quorumWaitMs, signal);
    const checkpoint = head.known();
    if (!checkpoint || checkpoint.size <= last) return { results, proof: null };
    const hashes = await proveInclusion(indexes, checkpoint.size, readProofHashes);
    return { results, proof: { checkpoint: checkpoint.note, hashes } };
  }

  async function witnessed(): Promise<Witnessed> {
    requireOpen();
    if (!(await head.read())) await head.until(() => head.known() !== undefined, quorumWaitMs);
    const checkpoint = head.known();
    if (checkpoint) return checkpoint;
    throw tryLater("quorum-unavailable", "no quorum has witnessed this log yet");
  }

  /** @param size That of a later page, which has its checkpoint already. */
  async function checkpointFor(size?: number): Promise<Witnessed> {
    const checkpoint = await witnessed();
    if (size === undefined) return head.preferAudited(checkpoint);
    if (size <= checkpoint.size) return checkpoint;
    const message = `size ${size} is past the ${checkpoint.size} leaves that are witnessed`;
    throw new LogRefusal({ status: 400, code: "size-unwitnessed", message });
  }

  function requireOpen(isOpen = !stopped.aborted): void {
    if (!isOpen) throw tryLater("log-stopping", "the log is stopping");
  }

  async function drain(): Promise<void> {
    isDraining = true;
    await Promise.allSettled(pending.appends);
  }

  return {
    url,
    async append(envelopes, signal) {
      requireOpen(!isDraining);
      const bytes = envelopes.reduce((sum, envelope) => sum + envelope.length, 0);
      if (envelopes.length > MAX_BATCH_ENVELOPES || bytes > MAX_BATCH_BYTES) throw batchTooLarge();
      if (
        pending.envelopes + envelopes.length > MAX_PENDING_ENVELOPES ||
        pending.bytes + bytes > MAX_PENDING_BYTES
      ) {
        throw logBusy();
      }
      const reply = append(envelopes, signal);
      pending.envelopes += envelopes.length;
      pending.bytes += bytes;
      pending.appends.add(reply);
      try {
        return await reply;
      } finally {
        pending.envelopes -= envelopes.length;
        pending.bytes -= bytes;
        pending.appends.delete(reply);
      }
    },
    async lookup({ reference, from = 0, size }) {
      const query = { reference, bucket: bucketOf(reference, bits), from };
      const checkpoint = await checkpointFor(size);
      if (size !== undefined) return readBucketPage(store, { ...query, size });
      const proven = await readIndex(checkpoint, (tree, indexHead, size) => ({
        size,
        head: { ...indexHead, bucket: tree.prove(query.bucket) },
      }));
      return readBucketPage(store, { ...query, ...proven });
    },
    crowd: async (query) => proveCrowd(store, readIndex, await checkpointFor(), query),
    lookupPrefix: async (query) => readPrefixPage(store, readIndex, await checkpointFor(query.size), query),
    checkpoint: async () => (await checkpointFor()).note,
    async checkpointCovering(index) {
      requireOpen();
      return (await store.readKept(index))?.note;
    },
    async tile(tile) {
      requireOpen();
      // Up to the head, and not only as far as is witnessed: an auditor reads before it cosigns.
      return readStoredTile(store, tile);
    },
    status: async () => ({
      size: await store.readSize(),
      witnessedSize: (await head.read())?.size ?? 0,
      pendingEnvelopes: pending.envelopes,
      witnesses: watched.progress(),
    }),
    async checkReady() {
      requireOpen(!isDraining);
      await store.readSize();
      await registry?.current();
      const objection = cosigning.standing.objection();
      // A claim without proof does not count, or one witness could keep the auditors from the log.
      if (objection && objection.code !== "witness-conflict") throw objection;
    },
    drain,
    close() {
      closing ??= (async () => {
        await drain();
        signatures.close();
        stop.abort();
        await cosigning.settled();
        await store.close();
      })();
      return closing;
    },
  };
}
