import type { TileSource } from "../../src/client/log-api.ts";
import { toHex, utf8 } from "../../src/crypto/bytes.ts";
import { sha256 } from "../../src/crypto/primitives.ts";
import type { SigningKey } from "../../src/crypto/signing-key.ts";
import { expected, SelloError } from "../../src/error.ts";
import { parseCheckpoint, type SignedCheckpoint, verifyCheckpoint } from "../../src/tlog/checkpoint.ts";
import { findFork } from "../../src/tlog/fork.ts";
import { EMPTY_ROOT, type TreeHead, verifyConsistency } from "../../src/tlog/merkle.ts";
import { cosignNote, isLineOf, parseNote } from "../../src/tlog/note.ts";
import { formatVkey, noteKey } from "../../src/tlog/note-key.ts";
import type { TrustedLog } from "../../src/tlog/policy.ts";
import { LeafFault } from "../../src/tlog/replay.ts";
import {
  type AddCheckpoint,
  type CosignRequest,
  parseCosignRequest,
  SIZE_CONTENT_TYPE,
  type WitnessReply,
} from "../../src/tlog/witness-protocol.ts";
import { type Auditor, createAuditor } from "./auditor.ts";
import type { WitnessStore } from "./store.ts";

export { memoryWitnessStore, type WitnessStore } from "./store.ts";

const TEXT = "text/plain; charset=utf-8";
const EMPTY_TREE: TreeHead = { size: 0, root: EMPTY_ROOT };
const STATUSES: Record<string, number> = {
  "request-malformed": 400,
  "note-malformed": 400,
  "checkpoint-malformed": 400,
  "old-size-too-large": 400,
  "checkpoint-unsigned": 403,
  "note-signature-invalid": 403,
  "origin-unknown": 404,
  "checkpoint-conflict": 422,
  "consistency-invalid": 422,
};

export interface WitnessOptions {
  /** Its `kid` is the witness's name. */
  key: SigningKey;
  logs: readonly TrustedLog[];
  /** Stays open when the witness closes. */
  store: WitnessStore;
  now?: () => number;
  /** Makes this an auditing witness, which replays a log's new leaves from here before it cosigns. */
  audit?: (log: TrustedLog) => TileSource;
  /** Hears why a log's signed checkpoint was a conflict, failed its audit or could not be stored, once for each new reason. */
  onRefusal?: (log: TrustedLog, reason: SelloError) => void;
}

export interface WitnessServer {
  /** Rejects, as every request then does, if the store belongs to another key or to the other mode. */
  ready: Promise<void>;
  addCheckpoint: AddCheckpoint;
  /** By the hash of a log's origin: its newest cosigned checkpoint, or the evidence of its first fork. */
  kept(originHash: string, what: "checkpoint" | "fork"): Promise<string | undefined>;
  close(): Promise<void>;
}

interface ServedLog {
  log: TrustedLog;
  id: string;
  auditor?: Auditor;
  lastReason?: string;
}

/** A C2SP witness: it cosigns a log's checkpoint only if that extends every one that it cosigned before. */
export function createWitness({
  key,
  logs,
  store,
  now = Date.now,
  audit,
  onRefusal,
}: WitnessOptions): WitnessServer {
  const vkey = formatVkey(noteKey(key.kid, "witness", key.publicKey));
  const ready = claimStore(store, `${audit ? "auditing" : "plain"} witness ${vkey}`);
  ready.catch(() => {});
  const served = new Map<string, ServedLog>();
  for (const log of logs) {
    const id = toHex(sha256(utf8(log.key.name)));
    served.set(log.key.name, {
      log,
      id,
      auditor: audit && createAuditor(audit(log), store, `replay/${id}`, now),
    });
  }

  function report(entry: ServedLog, reason: SelloError): SelloError {
    if (entry.lastReason !== reason.code) onRefusal?.(entry.log, reason);
    entry.lastReason = reason.code;
    return reason;
  }

  async function cosign(
    entry: ServedLog,
    checkpoint: SignedCheckpoint,
    request: CosignRequest,
  ): Promise<WitnessReply> {
    const { log, id, auditor } = entry;
    const note = `${checkpoint.text}\n${checkpoint.signatures.find((line) => isLineOf(line, log.key))?.line}`;
    const stored = await store.get(`checkpoint/${id}`);
    const last = stored && openStored(stored);
    const old = last ?? EMPTY_TREE;
    const isRepeat = last?.size === checkpoint.size;
    // Two checkpoints of one size are compared without reading any hash.
    const fork = isRepeat && (await findFork(last, { ...checkpoint, note }, async () => []));
    if (fork) {
      await store.swap(`fork/${id}`, undefined, utf8(`${JSON.stringify(fork)}\n`));
      const conflict = report(
        entry,
        new SelloError("checkpoint-conflict", `the log signed two roots for size ${old.size}`),
      );
      if (request.oldSize === old.size) throw conflict;
    }
    if (request.oldSize !== old.size)
      return { status: 409, contentType: SIZE_CONTENT_TYPE, body: `${old.size}\n` };
    if (!verifyConsistency(old, checkpoint, request.proof))
      throw new SelloError(
        "consistency-invalid",
        `the proof does not lead from size ${old.size} to this checkpoint`,
      );
    // A new log sends this to learn whether it has a past. That is no fault to report.
    if (auditor && checkpoint.size === 0)
      return refusal(422, new SelloError("first-leaf-not-index", "an empty log has no index to vouch for"));
    try {
      if (!isRepeat) await auditor?.check(checkpoint);
    } catch (thrown) {
      return refusal(thrown instanceof LeafFault ? 422 : 503, report(entry, expected(thrown)));
    }

    // The time is read before the swap, which then shows that no larger tree was known at that time.
    // If the process dies after the swap, the log's retry meets a 409 and resumes from the new size.
    const line = cosignNote(checkpoint.text, key, now());
    if (!(await store.swap(`checkpoint/${id}`, stored, utf8(note + line))))
      return cosign(entry, checkpoint, request);
    if (!isRepeat) entry.lastReason = undefined;
    return { status: 200, contentType: TEXT, body: line };
  }

  return {
    ready,
    async addCheckpoint(body) {
      await ready;
      let entry: ServedLog | undefined;
      try {
        const request = parseCosignRequest(body);
        entry = served.get(parseCheckpoint(parseNote(request.note).text).origin);
        if (!entry) throw new SelloError("origin-unknown", "this witness does not serve that log");
        const checkpoint = verifyCheckpoint(request.note, entry.log.key);
        if (request.oldSize > checkpoint.size)
          throw new SelloError("old-size-too-large", "the old size is larger than the checkpoint's");
        return await cosign(entry, checkpoint, request);
      } catch (thrown) {
        const reason = expected(thrown);
        const status = STATUSES[reason.code];
        if (status) return refusal(status, reason);
        // The cause is for the operator: it names the store.
        if (entry) report(entry, reason);
        return refusal(
          500,
          new SelloError(reason.code, "the witness failed, and its operator has been told"),
        );
      }
    },
    async kept(originHash, what) {
      await ready;
      const stored = await store.get(`${what}/${originHash}`);
      return stored && textOf(stored);
    },
    async close() {
      await Promise.all([...served.values()].map(({ auditor }) => auditor?.close()));
    },
  };
}

/** An auditor builds on what the store says that it cosigned, and its key must never vouch for less. */
async function claimStore(store: WitnessStore, identity: string): Promise<void> {
  if (await store.swap("identity", undefined, utf8(identity))) return;
  const holder = textOf(await store.get("identity"));
  if (holder === identity) return;
  throw new SelloError(
    "witness-store-taken",
    `the store belongs to the ${holder}, not to the ${identity}; start it as before, or use a new key with a new store`,
  );
}

function refusal(status: number, { code, message }: SelloError): WitnessReply {
  return { status, contentType: TEXT, body: `${code}: ${message}\n` };
}

function openStored(stored: Uint8Array): SignedCheckpoint {
  const note = textOf(stored);
  try {
    const parsed = parseNote(note);
    return { ...parseCheckpoint(parsed.text), ...parsed, note };
  } catch (cause) {
    throw new SelloError("witness-store-damaged", "the witness cannot read what it last cosigned", { cause });
  }
}

function textOf(bytes: Uint8Array | undefined): string {
  return new TextDecoder().decode(bytes);
}
