import { setTimeout as sleep } from "node:timers/promises";
import { toHex } from "../crypto/bytes.ts";
import { randomBytes, sha256 } from "../crypto/primitives.ts";
import { messageOf, SelloError } from "../error.ts";
import { FIELD } from "../receipt/own-fields.ts";
import type { Recipient } from "./authorize.ts";
import type { Contents } from "./draft.ts";
import type { ReceiptId } from "./notary.ts";
import { groupCommit } from "./outbox/group-commit.ts";
import type { Outbox } from "./outbox/outbox.ts";
import type { Sealed } from "./outbox/record.ts";
import type { Entry } from "./outbox/segments.ts";
import { CallRefused } from "./refusal.ts";

const REWRITE_MS = 500;

interface RecorderOptions {
  service: string;
  outbox: Outbox;
  maxPendingBytes: number;
  waitForProofMs?: number;
  onError(error: SelloError): void;
}

/** Numbers each token's receipts, seals them and stores them. */
interface Recorder {
  /** Stores a receipt that is final as it is. */
  write(recipient: Recipient, contents: Contents): Promise<ReceiptId>;
  /** Stores a heartbeat, and waits for no proof. */
  beat(recipient: Recipient, contents: Contents): Promise<void>;
  /** Stores a call's interrupted receipt, and gives the means to replace it. */
  open(recipient: Recipient, interrupted: Contents): Promise<Replace>;
}

/** `onStored` is called once the final receipt is on disk, which is later if this throws. */
type Replace = (final: Contents, onStored: () => void) => Promise<ReceiptId>;

interface Place {
  stream: Uint8Array;
  seq: number;
}

interface Request {
  recipient: Recipient;
  contents: Contents;
  /** The interrupted receipts that this one replaces. */
  replaces?: Entry[];
  isHeartbeat?: boolean;
}

/** A receipt that is on disk. Its identity may yet wait for the log's proof. */
interface Recorded {
  id: Promise<ReceiptId>;
}

export function createRecorder(options: RecorderOptions): Recorder {
  const { service, outbox, maxPendingBytes, waitForProofMs, onError } = options;
  // A token that drops out of the cache comes back as a new recipient, and so starts a new stream.
  const lastPlaces = new WeakMap<Recipient, Place>();

  // A call is numbered when it ends, so that one that runs long is no gap. Its
  // interrupted receipt can have no such number, and is a stream of its own.
  const storeInterrupted = groupCommit<Request, Entry[]>(async (requests) => {
    const receipts = [];
    for (const { recipient, contents } of requests) {
      receipts.push({
        running: true,
        envelopes: await seal(recipient, contents, { stream: randomBytes(8), seq: 1 }),
      });
    }
    return outbox.store(receipts);
  });

  // Numbers are given out inside the commit, one journal's record at a time. So no receipt is
  // ever on disk without all before it in its stream, and the owner never sees a false gap.
  const commit = groupCommit<Request, Recorded | Error>(async (requests) => {
    const results = new Map<Request, Recorded | Error>();
    const journalOf = ({ replaces }: Request): unknown => replaces?.[0]?.segment;
    for (const journal of new Set(requests.map(journalOf))) {
      const together = requests.filter((request) => journalOf(request) === journal);
      const written = await numberAndStore(together).catch((failure: Error) => together.map(() => failure));
      for (const [i, request] of together.entries()) results.set(request, written[i] as Recorded | Error);
    }
    return requests.map((request) => results.get(request) as Recorded | Error);
  });

  async function numberAndStore(requests: readonly Request[]): Promise<Recorded[]> {
    try {
      const receipts = [];
      for (const { recipient, contents, replaces = [], isHeartbeat } of requests) {
        const { stream, seq } = lastPlaces.get(recipient) ?? { stream: randomBytes(8), seq: 0 };
        const place = { stream, seq: seq + 1 };
        lastPlaces.set(recipient, place);
        receipts.push({
          place,
          entries: replaces,
          running: false,
          isHeartbeat,
          envelopes: await seal(recipient, contents, place),
        });
      }
      if (requests[0]?.replaces) {
        await outbox.replace(
          receipts.flatMap(({ entries }) => entries),
          receipts.flatMap(({ envelopes }) => envelopes),
        );
        return receipts.map(({ place, entries }) => ({ id: identify(place, entries) }));
      }
      const stored = await outbox.store(receipts);
      return receipts.map(({ place }, i) => ({ id: identify(place, stored[i] as Entry[]) }));
    } catch (thrown) {
      // A failed write may yet have reached the disk, so its numbers can be neither used again nor skipped.
      for (const { recipient } of requests) lastPlaces.delete(recipient);
      throw thrown;
    }
  }

  async function storeFinal(request: Request): Promise<Recorded> {
    const result = await commit(request);
    if ("id" in result) return result;
    throw result;
  }

  /** A new call's first write, which may still refuse it. */
  async function admit<T>(store: (request: Request) => Promise<T>, request: Request): Promise<T> {
    const full = request.recipient.logs.find((log) => outbox.pendingBytes(log) >= maxPendingBytes);
    if (full) {
      const refusal = new CallRefused(
        503,
        "outbox-full",
        `too many receipts wait for ${full}; try again later`,
      );
      onError(refusal);
      throw refusal;
    }
    try {
      return await store(request);
    } catch (cause) {
      const code = "outbox-unwritable";
      onError(
        new SelloError(code, `calls are refused, as the outbox cannot be written: ${messageOf(cause)}`),
      );
      throw new CallRefused(503, code, "the service cannot store receipts just now; try again later", {
        cause,
      });
    }
  }

  async function keepTrying(request: Request): Promise<void> {
    do await sleep(REWRITE_MS, undefined, { ref: false });
    while (!(await storeFinal(request).catch(() => false)));
  }

  /** It must be called as soon as the entries are stored, before a log can have answered. */
  async function identify(place: Place, entries: readonly Entry[]): Promise<ReceiptId> {
    const indexes = waitForProofMs && !entries[0]?.isHeartbeat ? await proofs(entries, waitForProofMs) : [];
    const logs = entries.map(({ log, envelope }, i) => ({
      url: log,
      envelopeHash: toHex(sha256(envelope)),
      ...(indexes[i] !== undefined && { index: indexes[i] }),
    }));
    return { service, stream: toHex(place.stream), seq: place.seq, logs };
  }

  return {
    write: async (recipient, contents) => (await admit(storeFinal, { recipient, contents })).id,
    beat: async (recipient, contents) => void (await storeFinal({ recipient, contents, isHeartbeat: true })),
    async open(recipient, interrupted) {
      const replaces = await admit(storeInterrupted, { recipient, contents: interrupted });
      return async (contents, onStored) => {
        const request = { recipient, contents, replaces };
        const recorded = await storeFinal(request).catch((cause) => {
          // Until this succeeds the interrupted receipt stands in, should the process die.
          keepTrying(request).then(onStored);
          const code = "receipt-not-stored";
          onError(
            new SelloError(code, `an action ran, and its receipt waits in memory: ${messageOf(cause)}`),
          );
          throw new CallRefused(503, code, "the action ran, but its receipt is not yet stored", { cause });
        });
        return recorded.id.finally(onStored);
      };
    },
  };
}

function seal(recipient: Recipient, { action, fields }: Contents, { stream, seq }: Place): Promise<Sealed[]> {
  return recipient.seal(action, { ...fields, [FIELD.stream]: stream, [FIELD.seq]: seq });
}

/** Each entry's index, or undefined where the log refused it or the time ran out. */
function proofs(entries: readonly Entry[], timeoutMs: number): Promise<(number | undefined)[]> {
  return new Promise((resolve) => {
    const indexes: (number | undefined)[] = [];
    let owed = entries.length;
    const timer = setTimeout(() => resolve(indexes), timeoutMs);
    for (const [i, entry] of entries.entries()) {
      entry.onSettled = (index) => {
        indexes[i] = index;
        if (--owed > 0) return;
        clearTimeout(timer);
        resolve(indexes);
      };
    }
  });
}
