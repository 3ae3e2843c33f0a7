import { setTimeout } from "node:timers/promises";
import { equalBytes, toHex, utf8 } from "../src/crypto/bytes.ts";
import { sha256 } from "../src/crypto/primitives.ts";
import { messageOf, SelloError } from "../src/error.ts";
import { request } from "../src/io/request.ts";
import { MAX_NOTE_BYTES } from "../src/limits.ts";
import { parseDecimal, verifyCheckpoint } from "../src/tlog/checkpoint.ts";
import { proveConsistency, readRoot, type TreeHead } from "../src/tlog/merkle.ts";
import { isLineOf, parseSignatures, verifyCosignatures } from "../src/tlog/note.ts";
import type { NoteKey } from "../src/tlog/note-key.ts";
import type { Witness } from "../src/tlog/quorum.ts";
import {
  type AddCheckpoint,
  formatCosignRequest,
  SIZE_CONTENT_TYPE,
  type WitnessReply,
} from "../src/tlog/witness-protocol.ts";
import type { SignedHead } from "./checkpoint-signer.ts";
import type { Standing } from "./standing.ts";
import type { LogStore } from "./store/log-store.ts";

const TIMEOUT_MS = 15_000;
const FIRST_RETRY_MS = 50;
const LAST_RETRY_MS = 2000;
const MAX_RESYNCS = 4;
const ADVICE =
  "the store is an old backup or was emptied, or the log's key is in use elsewhere. Restore the newest copy, or start a new log under a new key";

export interface Cosignature {
  line: string;
  time: number;
}

/** A signed checkpoint that wants cosignatures. */
export interface Offer extends SignedHead {
  cosigned(witness: Witness, cosignature: Cosignature): void;
  /** The witness has seen no more than the store holds, but is past this, or will not cosign an empty tree. */
  overtaken(witness: Witness): void;
}

interface LinkOptions {
  witness: Witness;
  addCheckpoint: AddCheckpoint;
  logKey: NoteKey;
  store: LogStore;
  standing: Standing;
  stopped: AbortSignal;
  onProblem(problem: unknown): void;
}

export function httpWitness({ url }: Witness): AddCheckpoint | undefined {
  if (!url) return undefined;
  return async (body, signal) => {
    const init = { method: "POST", body, signal, maxBytes: MAX_NOTE_BYTES, timeoutMs: TIMEOUT_MS };
    const { status, headers, body: bytes } = await request(`${url}/add-checkpoint`, init);
    return { status, contentType: headers.get("content-type") ?? "", body: new TextDecoder().decode(bytes) };
  };
}

/**
 * Returns a function that offers one witness a checkpoint. The witness has one request at a
 * time, and a newer offer replaces one that is waiting, so nothing piles up behind a slow one.
 */
export function linkWitness(options: LinkOptions): (offer: Offer) => void {
  const { witness, addCheckpoint, logKey, store, standing, stopped, onProblem } = options;
  /** The size that the witness is thought to hold. A wrong guess costs one 409. */
  let held = 0;
  let waiting: Offer | undefined;
  let isAsking = false;

  async function ask(offer: Offer): Promise<Cosignature | undefined> {
    // What the witness said before is no answer to this offer: the store may have changed since.
    held = Math.min(held, offer.size);
    for (let resyncs = 0; held <= offer.size; resyncs++) {
      if (resyncs > MAX_RESYNCS) throw problem("witness-refused", "keeps changing the size that it holds");
      const proof = await proveConsistency(held, offer.size, store.readHashes);
      const reply = await addCheckpoint(
        formatCosignRequest({ oldSize: held, proof, note: offer.note }),
        stopped,
      );
      if (reply.status === 200) {
        held = offer.size;
        return cosignatureIn(reply.body, offer.text);
      }
      // A witness that held anything would have answered 409 first.
      if (reply.status === 422 && offer.size === 0) return undefined;
      held = await sizeIn(reply);
    }
    return undefined;
  }

  async function sizeIn({ status, contentType, body }: WitnessReply): Promise<number> {
    const answer = `answered ${status} ${JSON.stringify(body.trim().slice(0, 200))}`;
    // An auditor whose clock is slow says nothing against the history.
    const isConflict = status === 409 || (status === 422 && !body.startsWith("time-ahead:"));
    if (!isConflict) throw problem("witness-refused", answer);
    const size =
      status === 409 && contentType.startsWith(SIZE_CONTENT_TYPE) ? parseDecimal(body.trim()) : undefined;
    if (size === undefined) throw await conflict(`rejects this history (it ${answer})`);
    const ours = await knownSize();
    if (size > ours) throw await conflict(`has seen ${size} leaves, and the store has only ${ours}`);
    return size;
  }

  /** A new store has shown its first leaf to nobody, so a witness that has seen one saw another store's. */
  async function knownSize(): Promise<number> {
    const size = await store.readSize();
    return size === 1 && !(await store.readSigned()) ? 0 : size;
  }

  /** A witness can say anything. Only the log's own signature proves it right. */
  async function conflict(claim: string): Promise<SelloError> {
    const theirs = await readItsCheckpoint().catch(() => undefined);
    const isHeld = async ({ size, root }: TreeHead): Promise<boolean> =>
      size <= (await store.readSize()) && equalBytes(root, await readRoot(size, store.readHashes));
    if (!theirs || (await isHeld(theirs)))
      return problem("witness-conflict", `${claim}; if that is true, ${ADVICE}`);
    const proof = `holds a checkpoint of ${theirs.size} leaves that this log signed and its store lacks`;
    const behind = problem("log-behind", `${proof}, so the log will not sign or append: ${ADVICE}`);
    standing.halt(behind);
    return behind;
  }

  /** From its monitoring interface, which a witness need not have. */
  async function readItsCheckpoint(): Promise<TreeHead | undefined> {
    if (!witness.url) return undefined;
    const url = `${witness.url}/${toHex(sha256(utf8(logKey.name)))}/checkpoint`;
    const { body } = await request(url, { signal: stopped, maxBytes: MAX_NOTE_BYTES, timeoutMs: TIMEOUT_MS });
    return verifyCheckpoint(new TextDecoder().decode(body), logKey);
  }

  function cosignatureIn(lines: string, text: string): Cosignature {
    try {
      const signatures = parseSignatures(lines).filter((signature) => isLineOf(signature, witness.key));
      const [time] = verifyCosignatures({ text, signatures }, witness.key);
      if (signatures[0] && time) return { line: signatures[0].line, time };
      throw new Error("no timed line is under the key that the policy gives it");
    } catch (thrown) {
      throw problem("cosignature-invalid", `sent no valid cosignature: ${messageOf(thrown)}`);
    }
  }

  function problem(code: string, what: string): SelloError {
    return new SelloError(code, `the witness ${witness.name} ${what}`);
  }

  async function run(): Promise<void> {
    isAsking = true;
    let retryMs = FIRST_RETRY_MS;
    let reported: string | undefined;
    while (waiting && !stopped.aborted) {
      const offer = waiting;
      try {
        const cosignature = await ask(offer);
        if (waiting === offer) waiting = undefined;
        [retryMs, reported] = [FIRST_RETRY_MS, undefined];
        if (cosignature) offer.cosigned(witness, cosignature);
        else offer.overtaken(witness);
      } catch (thrown) {
        // An outage is reported when it begins or changes its nature, and not at each retry.
        const kind = thrown instanceof SelloError ? thrown.code : messageOf(thrown);
        standing.failed(witness, kind === "witness-conflict" ? (thrown as SelloError) : undefined);
        if (kind !== reported && !stopped.aborted) onProblem(thrown);
        reported = kind;
        await setTimeout(retryMs, undefined, { ref: false });
        retryMs = Math.min(2 * retryMs, LAST_RETRY_MS);
      }
    }
    isAsking = false;
  }

  return (offer) => {
    waiting = offer;
    if (!isAsking) void run();
  };
}
