import { stat } from "node:fs/promises";
import { isObject } from "../../json.ts";
import { ConariumError } from "../failure.ts";
import { openFileLock } from "../file-lock.ts";
import { chainFiles, readBatches } from "../receipt-files.ts";
import { parseReceipt } from "../schema.ts";
import type { Piece } from "../split.ts";
import { replaceReceipt } from "./replace-receipt.ts";
import { ANCHOR_LOG, sidecarOf } from "./sidecar.ts";
import { type Stamp, type StampOptions, stampHash } from "./stamp.ts";

/**
 * Stamps the hash of a chain's last receipt, and fills in that receipt's `anchor`, which is outside
 * its hash and signature. Writers from `openChain` may keep running; stop any other.
 */
export async function stampHead(target: string, options: StampOptions = {}): Promise<Stamp> {
  const { file, piece, sizeBefore } = await findHead(target);
  const where = `${file} line ${piece.line}`;
  const receipt = parseReceipt(piece.text, where);
  const { seq, hash } = receipt.chain;
  if (receipt.anchor !== null && !(isObject(receipt.anchor) && receipt.anchor.log === ANCHOR_LOG))
    throw new ConariumError(
      "cannot-begin",
      `${where} has an anchor of another kind, which a stamp would replace`,
    );

  const lock = await openFileLock(file);
  try {
    const stamp = await stampHash({ hash, seq }, options.sidecar ?? sidecarOf(file), options);
    // The proof is on disk before anything claims it. Dying here leaves a spare row, and a valid chain.
    const anchor = { log: ANCHOR_LOG, ref: hash, state: stamp.state };
    const marked = JSON.stringify({ ...receipt, anchor });
    await replaceReceipt(lock, { text: piece.text, replacement: marked, sizeBefore });
    return stamp;
  } finally {
    await lock.close();
  }
}

async function findHead(target: string): Promise<{ file: string; piece: Piece; sizeBefore: number }> {
  for (const file of (await chainFiles(target)).reverse()) {
    const { size } = await stat(file);
    let piece: Piece | undefined;
    for await (const { pieces } of readBatches(file)) piece = pieces.at(-1);
    if (piece) return { file, piece, sizeBefore: size };
  }
  throw new ConariumError("cannot-begin", `${target} has no receipt, and so no head to stamp`);
}
