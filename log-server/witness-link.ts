import { setTimeout } from "node:timers/promises";
import { messageOf, SelloError } from "../src/error.ts";
import { request } from "../src/io/request.ts";
import { MAX_NOTE_BYTES } from "../src/limits.ts";
import { parseDecimal } from "../src/tlog/checkpoint.ts";
import { proveConsistency } from "../src/tlog/merkle.ts";
import { isLineOf, parseSignatures, verifyCosignatures } from "../src/tlog/note.ts";
import type { Witness } from "../src/tlog/quorum.ts";
import {
  type AddCheckpoint,
  formatCosignRequest,
  SIZE_CONTENT_TYPE,
  type WitnessReply,
} from "../src/tlog/witness-protocol.ts";
import type { LogStore, StoredCheckpoint } from "./store/log-store.ts";

const TIMEOUT_MS = 15_000;
const FIRST_RETRY_MS = 50;
const LAST_RETRY_MS = 2000;
const MAX_RESYNCS = 4;

export interface Cosignature {
  line: string;
  time: number;
}

/** A signed checkpoint that wants cosignatures. */
export interface Offer extends StoredCheckpoint {
  text: string;
  cosigned(witness: Witness, cosignature: Cosignature): void;
  /** The witness has already seen more of this log, from another of its processes. */
  overtaken(): void;
}

export interface LinkOptions {
  witness: Witness;
  addCheckpoint: AddCheckpoint;
  store: LogStore;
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
  const { witness, addCheckpoint, store, stopped, onProblem } = options;
  /** The size that the witness is thought to hold. A wrong guess costs one 409. */
  let held = 0;
  let waiting: Offer | undefined;
  let isAsking = false;

  async function ask(offer: Offer): Promise<Cosignature | undefined> {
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
      held = await sizeIn(reply);
    }
    return undefined;
  }

  async function sizeIn({ status, contentType, body }: WitnessReply): Promise<number> {
    const answer = `answered ${status} ${JSON.stringify(body.trim().slice(0, 200))}`;
    if (status !== 409 && status !== 422) throw problem("witness-refused", answer);
    const size =
      status === 409 && contentType.startsWith(SIZE_CONTENT_TYPE) ? parseDecimal(body.trim()) : undefined;
    const advice = "the store may have been replaced, or the log's key used elsewhere";
    if (size === undefined)
      throw problem("witness-conflict", `rejects this history (it ${answer}); ${advice}`);
    const ours = await store.readSize();
    if (size > ours) throw problem("witness-conflict", `has seen ${size} leaves, of only ${ours}; ${advice}`);
    return size;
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
        else offer.overtaken();
      } catch (thrown) {
        // An outage is reported when it begins or changes its nature, and not at each retry.
        const kind = thrown instanceof SelloError ? thrown.code : messageOf(thrown);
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
