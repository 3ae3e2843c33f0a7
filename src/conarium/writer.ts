import { appendFileSync, closeSync, fdatasync, fstatSync, ftruncateSync, openSync } from "node:fs";
import { dirname } from "node:path";
import { promisify } from "node:util";
import type { SigningKey } from "../crypto/signing-key.ts";
import { messageOf, SelloError } from "../error.ts";
import { syncFolder } from "../io/files.ts";
import { isObject, type JsonObject } from "../json.ts";
import { MAX_CONARIUM_RECEIPT_BYTES } from "../limits.ts";
import { type Access, receiptBody } from "./access.ts";
import { damaged, mendChainEnd } from "./chain-end.ts";
import { openFileLock } from "./file-lock.ts";
import { signingKeyOf } from "./keys.ts";
import { GENESIS_HASH, type Receipt, receiptHash } from "./receipt.ts";
import { signatureProblem, signHash } from "./signature.ts";

/** Signing holds the event loop, so a long queue goes in turns. */
const MAX_GROUP = 256;
/** More than `chain`, `sig` and `anchor` take, apart from the keyId. */
const SEAL_BYTES = 1024;

export interface ChainOptions {
  /** The JSONL file, which is made or continued. Processes on one host may share it. */
  path: string;
  /** A Sello service's key or its file, or a PEM file with its `.keyid`. */
  key: string | SigningKey;
}

export interface ChainWriter {
  /** Resolves once the signed receipt is on disk. Calls that overlap share one flush. */
  append(access: Access): Promise<Receipt>;
  /** Waits for what was appended. */
  close(): Promise<void>;
}

interface Waiting {
  body: JsonObject;
  resolve(receipt: Receipt): void;
  reject(thrown: unknown): void;
}

/**
 * Writes a chain of signed 0.4 receipts. If the process dies, the chain keeps every receipt that
 * `append` returned, and the next writer carries on with no help.
 *
 * @example
 * const chain = await openChain({ path: "receipts.jsonl", key: ".sello/service.key.json" });
 * await chain.append({ actor: { id: "gateway" }, tool: "query", target: "crm", args: { sql }, policy });
 */
export async function openChain(options: ChainOptions): Promise<ChainWriter> {
  const key = await signingKeyOf(options.key);
  const lock = await openFileLock(options.path);
  const { path } = lock;
  const waiting: Waiting[] = [];
  let head = { seq: 0, hash: GENESIS_HASH };
  let draining: Promise<void> | undefined;
  let closing: Promise<void> | undefined;

  /** Another process may have added to the file, or died in it, since this one last looked. */
  function catchUp(fd: number): void {
    const last = mendChainEnd(fd, path);
    const found = last?.chain ?? { seq: 0, hash: GENESIS_HASH };
    if (found.hash === head.hash) return;
    if (head.seq > 0 && found.seq <= head.seq)
      throw damaged(path, `receipt ${head.seq} was there, and has been removed or replaced`);
    const isOurs = isObject(last?.sig) && last.sig.keyId === key.kid;
    if (isOurs && signatureProblem(found.hash, last?.sig, new Map([[key.kid, key.publicKey]])))
      throw damaged(path, `its last receipt names the keyId "${key.kid}", but this key did not sign it`);
    head = { seq: found.seq, hash: found.hash };
  }

  function write(fd: number, bodies: JsonObject[]): Receipt[] {
    catchUp(fd);
    let { seq, hash } = head;
    const receipts = bodies.map((body) => {
      const chain = { seq: ++seq, prevHash: hash };
      hash = receiptHash({ ...body, chain });
      return { ...body, chain: { ...chain, hash }, sig: signHash(hash, key), anchor: null } as Receipt;
    });
    const { size } = fstatSync(fd);
    try {
      appendFileSync(fd, receipts.map((receipt) => `${JSON.stringify(receipt)}\n`).join(""));
    } catch (thrown) {
      // A full disk takes a part. The callers are told that theirs were not written, so none stays.
      ftruncateSync(fd, size);
      throw thrown;
    }
    head = { seq, hash };
    return receipts;
  }

  async function commit(bodies: JsonObject[]): Promise<Receipt[]> {
    let fd: number | undefined;
    try {
      // Opened under the lock each time, so that nothing is written to a file that has been replaced.
      const receipts = await lock.hold(() => {
        fd = openSync(path, "a+", 0o600);
        return write(fd, bodies);
      });
      // This flushes other writers' lines too, so a receipt on disk has all its predecessors there.
      await promisify(fdatasync)(fd as number);
      return receipts;
    } catch (cause) {
      if (cause instanceof SelloError) throw cause;
      const message = `cannot add to ${path} (${messageOf(cause)}); check its disk for room and faults`;
      throw new SelloError("store-unavailable", message, { cause });
    } finally {
      if (fd !== undefined) closeSync(fd);
    }
  }

  async function drain(): Promise<void> {
    // Lets calls made in the same turn join the first group.
    await undefined;
    while (waiting.length > 0) {
      const group = waiting.splice(0, MAX_GROUP);
      await commit(group.map(({ body }) => body)).then(
        (receipts) => {
          for (const [i, { resolve }] of group.entries()) resolve(receipts[i] as Receipt);
        },
        (thrown) => {
          for (const { reject } of group) reject(thrown);
        },
      );
    }
    draining = undefined;
  }

  try {
    await commit([]);
    await syncFolder(dirname(path));
  } catch (thrown) {
    await lock.close();
    throw thrown;
  }

  return {
    append: (access) =>
      new Promise((resolve, reject) => {
        if (closing) throw new SelloError("chain-closed", `the writer of ${path} has been closed`);
        const body = receiptBody(access);
        if (Buffer.byteLength(JSON.stringify([body, key.kid])) + SEAL_BYTES > MAX_CONARIUM_RECEIPT_BYTES)
          throw new SelloError(
            "access-invalid",
            `its receipt would be over ${MAX_CONARIUM_RECEIPT_BYTES} bytes`,
          );
        waiting.push({ body, resolve, reject });
        draining ??= drain();
      }),
    close() {
      closing ??= Promise.resolve(draining).then(lock.close);
      return closing;
    },
  };
}
