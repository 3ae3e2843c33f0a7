import { createReadStream } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { hasErrorCode } from "../io/files.ts";
import type { JsonObject } from "../json.ts";
import { ConariumError } from "./failure.ts";
import { parseJson } from "./json.ts";
import { createSplitter, type Piece } from "./split.ts";

const RECEIPT_FILE = /(?<!\.anchors)\.(jsonl|json|receipt)$/i;
/** Each read is a trip through the thread pool, so one makes several batches. */
const READ_BYTES = 256 * 1024;
/** With longer batches, one thread would stand idle at the end while another finishes. */
const BATCH_RECEIPTS = 64;

/** Some milliseconds of a verifier's work. */
export interface Batch {
  file: string;
  pieces: Piece[];
}

/** The files of a chain: the target, or a directory's receipt files in the order of their names. */
export async function chainFiles(target: string): Promise<string[]> {
  const found = await stat(target).catch((thrown) => {
    if (!hasErrorCode(thrown, "ENOENT")) throw thrown;
    throw new ConariumError("cannot-begin", `there are no receipts at ${target}`);
  });
  if (!found.isDirectory()) return [target];
  const files = (await readdir(target, { withFileTypes: true }))
    .filter((entry) => !entry.isDirectory() && RECEIPT_FILE.test(entry.name))
    .map((entry) => join(target, entry.name));
  if (files.length === 0)
    throw new ConariumError("cannot-begin", `${target} has no .json, .jsonl or .receipt file of receipts`);
  return files.sort();
}

/** The receipts' texts, in order. A fault in a file is thrown after all that comes before it. */
export async function* readBatches(file: string): AsyncGenerator<Batch> {
  const split = createSplitter(file);
  for await (const chunk of createReadStream(file, { highWaterMark: READ_BYTES }))
    yield* batchesOf(file, split(chunk, false));
  yield* batchesOf(file, split(Buffer.alloc(0), true));
}

function* batchesOf(file: string, source: Iterable<Piece>): Generator<Batch> {
  const pieces: Piece[] = [];
  try {
    for (const piece of source)
      if (pieces.push(piece) === BATCH_RECEIPTS) yield { file, pieces: pieces.splice(0) };
  } finally {
    if (pieces.length > 0) yield { file, pieces };
  }
}

/**
 * Each object of a file or directory, parsed but not checked, in memory that does not grow with
 * their number. `where` names the file and line, for messages.
 */
export async function* readReceipts(target: string): AsyncGenerator<{ value: JsonObject; where: string }> {
  for (const file of await chainFiles(target)) {
    for await (const { pieces } of readBatches(file)) {
      for (const { text, line } of pieces) {
        const where = `${file} line ${line}`;
        yield { value: parseJson(text, where) as JsonObject, where };
      }
    }
  }
}
