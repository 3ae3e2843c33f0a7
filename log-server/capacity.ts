import type { IncomingMessage, ServerResponse } from "node:http";
import { createBudget, type Share } from "./budget.ts";
import { createGate } from "./gate.ts";
import { logBusy, malformed, tryLater } from "./refusals.ts";

const MIB = 1024 * 1024;
/** What a request costs whatever its body, so that small ones are bounded in number too. */
const REQUEST_BYTES = 8 * 1024;

export const LIMITS = {
  /** Of request bodies, from their first byte until they are answered. */
  uploadBytes: 32 * MIB,
  /** Of answers that clients have yet to read. */
  downloadBytes: 64 * MIB,
  /** How long a client may keep the log waiting while others need the room. */
  patienceMs: 2000,
  /** How long it may take over an answer in any case. */
  downloadMs: 60_000,
  // Each kind has its own queue, so that a flood of lookups leaves an auditing witness its tiles.
  lookup: { running: 16, queued: 256 },
  tile: { running: 8, queued: 256 },
  checkpoint: { running: 256, queued: 256 },
};

export type Limits = typeof LIMITS;
export type Answer = string | Uint8Array<ArrayBuffer>;
/** The request's body, or undefined if it is over the limit. */
export type ReadBody = (maxBytes: number) => Promise<Uint8Array | undefined>;

/** Bounds the memory that the log's requests hold. Whatever does not fit is refused as `log-busy`. */
export interface Capacity {
  upload<T>(incoming: IncomingMessage, handle: (readBody: ReadBody) => Promise<T>): Promise<T>;
  /** Makes an answer in its turn, and counts it until the client has read it. */
  download(
    kind: "lookup" | "tile" | "checkpoint",
    outgoing: ServerResponse,
    make: () => Promise<Answer>,
  ): Promise<Answer>;
  held(): { uploads: number; downloads: number };
}

export function createCapacity(limits: Limits = LIMITS, now?: () => number): Capacity {
  const uploads = createBudget(limits.uploadBytes, limits.patienceMs, now);
  const downloads = createBudget(limits.downloadBytes, limits.patienceMs, now);
  const gates = {
    lookup: createGate(limits.lookup),
    tile: createGate(limits.tile),
    checkpoint: createGate(limits.checkpoint),
  };

  return {
    held: () => ({ uploads: uploads.held(), downloads: downloads.held() }),
    async upload(incoming, handle) {
      const reading = { cutOff(): void {} };
      const share = uploads.open(() => reading.cutOff());
      // The log goes on with a body whose client has left, so it counts until the work is done.
      return handle((maxBytes) => readBody(incoming, maxBytes, share, reading)).finally(share.release);
    },
    download: (kind, outgoing, make) =>
      gates[kind](async () => {
        const { socket } = outgoing.req;
        // A client that left while it was queued is owed nothing.
        if (socket.destroyed) return "";
        const answer = await make();
        if (socket.destroyed) return "";
        const cutOff = (): void => void socket.destroy();
        const share = downloads.open(cutOff);
        if (!share.take(REQUEST_BYTES + answer.length)) {
          share.release();
          throw logBusy();
        }
        const deadline = setTimeout(() => {
          share.release();
          cutOff();
        }, limits.downloadMs).unref();
        outgoing.once("close", () => {
          clearTimeout(deadline);
          share.release();
        });
        return answer;
      }),
  };
}

/** Bytes count as they arrive, so that announcing a large body and sending none holds next to nothing. */
function readBody(
  incoming: IncomingMessage,
  maxBytes: number,
  share: Share,
  reading: { cutOff(): void },
): ReturnType<ReadBody> {
  return new Promise((resolve, reject) => {
    const announced = Number(incoming.headers["content-length"] ?? 0);
    if (announced > maxBytes) return resolve(undefined);
    if (!share.fits(REQUEST_BYTES + announced) || !share.take(REQUEST_BYTES)) return reject(logBusy());

    // One buffer, because a list of one-byte chunks would weigh far more than it counts for.
    let body = new Uint8Array();
    let length = 0;
    function makeRoom(end: number): boolean {
      if (end <= body.length) return true;
      const room = Math.min(announced || maxBytes, Math.max(end, 2 * body.length));
      if (!share.take(room - body.length)) return false;
      const larger = new Uint8Array(room);
      larger.set(body);
      body = larger;
      return true;
    }
    function onData(chunk: Uint8Array): void {
      const end = length + chunk.length;
      if (end > maxBytes) finish(() => resolve(undefined));
      else if (!makeRoom(end)) finish(() => reject(logBusy()));
      else {
        body.set(chunk, length);
        length = end;
      }
    }
    const onEnd = (): void => finish(() => resolve(body.subarray(0, length)));
    const onClose = (): void => finish(() => reject(malformed("the body was cut short")));
    function finish(answer: () => void): void {
      incoming.off("data", onData).off("end", onEnd).off("close", onClose);
      share.settle();
      answer();
    }
    reading.cutOff = () =>
      finish(() => reject(tryLater("upload-too-slow", "the body came slowly, and others needed its room")));
    if (incoming.destroyed) return onClose();
    incoming.on("data", onData).on("end", onEnd).on("close", onClose);
  });
}
