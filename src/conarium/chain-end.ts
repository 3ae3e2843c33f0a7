import { appendFileSync, fstatSync, ftruncateSync, readSync } from "node:fs";
import { expected, SelloError } from "../error.ts";
import { MAX_CONARIUM_RECEIPT_BYTES } from "../limits.ts";
import { RECEIPT_VERSION, type Receipt } from "./receipt.ts";
import { parseReceipt } from "./schema.ts";

const NEWLINE = 0x0a;
const USUAL_LINE_BYTES = 4096;
const LINE_START = `{"v":"${RECEIPT_VERSION}"`;

/**
 * The last receipt of a chain that is open for appending, which is left ready for a new line. Call it
 * under the chain's lock. What a dying writer left half written was never acknowledged, and moves
 * to `PATH.torn`. A file that ends in anything else is refused, and stays as it is.
 */
export function mendChainEnd(fd: number, path: string): Receipt | undefined {
  const { size } = fstatSync(fd);
  const rest = lineBefore(fd, size, path);
  if (!isTorn(rest.toString())) {
    const last = lastReceipt(fd, size, path);
    if (rest.length > 0) appendFileSync(fd, "\n");
    return last;
  }
  const last = lastReceipt(fd, size - rest.length, path);
  // Dying between these two leaves the piece in both files, and the next writer moves it again.
  appendFileSync(`${path}.torn`, Buffer.concat([rest, Buffer.of(NEWLINE)]), { mode: 0o600, flush: true });
  ftruncateSync(fd, size - rest.length);
  return last;
}

/** The start of a line as a writer writes it, but not all of one. A power cut may leave zeros after it. */
function isTorn(text: string): boolean {
  const written = text.split("\0", 1)[0] as string;
  if (text === "" || !LINE_START.startsWith(written.slice(0, LINE_START.length))) return false;
  try {
    JSON.parse(text);
    return false;
  } catch {
    return true;
  }
}

function lastReceipt(fd: number, size: number, path: string): Receipt | undefined {
  for (let end = size; end > 0; ) {
    const line = lineBefore(fd, end, path);
    const text = line.toString().trim();
    try {
      if (text !== "") return parseReceipt(text, "its last line");
    } catch (thrown) {
      throw tooNew(text, path) ?? damaged(path, expected(thrown).message);
    }
    end -= line.length + 1;
  }
}

/** Such a chain is sound, and to restore it, as one does a damaged one, would lose its newest receipts. */
function tooNew(line: string, path: string): SelloError | undefined {
  const version = /"v"\s*:\s*"(conarium-receipt\/[\d.]{1,16})"/.exec(line)?.[1];
  if (!version || version.localeCompare(RECEIPT_VERSION, "en", { numeric: true }) <= 0) return undefined;
  const message = `cannot add to ${path}: it ends in a ${version}, and this version writes ${RECEIPT_VERSION}; upgrade sello-receipts`;
  return new SelloError("store-format", message);
}

/** The bytes before `end`, back to a line break or the start of the file. */
function lineBefore(fd: number, end: number, path: string): Buffer {
  for (const limit of [USUAL_LINE_BYTES, MAX_CONARIUM_RECEIPT_BYTES + 2]) {
    const bytes = Buffer.alloc(Math.min(limit, end));
    readSync(fd, bytes, 0, bytes.length, end - bytes.length);
    const at = bytes.lastIndexOf(NEWLINE);
    if (at >= 0 || bytes.length === end) return bytes.subarray(at + 1);
  }
  throw damaged(path, `its last line is over ${MAX_CONARIUM_RECEIPT_BYTES} bytes`);
}

export function damaged(path: string, problem: string): SelloError {
  return new SelloError(
    "chain-damaged",
    `cannot add to ${path}: ${problem}; restore the chain, one receipt a line, or start another file`,
  );
}
