import { isUtf8 } from "node:buffer";
import { MAX_CONARIUM_RECEIPT_BYTES } from "../limits.ts";
import { ConariumError } from "./failure.ts";

/** The text of one receipt, not yet parsed. */
export interface Piece {
  text: string;
  /** Where it starts, from 1. */
  line: number;
}

const [TAB, NEWLINE, RETURN, SPACE, QUOTE, COMMA, BACKSLASH] = [0x09, 0x0a, 0x0d, 0x20, 0x22, 0x2c, 0x5c];
const [OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d];
const BYTE_ORDER_MARK = Buffer.from("\ufeff");

/** What may come next between receipts. */
const EXPECTED = {
  start: "a JSON object or array",
  object: "a JSON object",
  newline: "a new line",
  first: 'a JSON object or "]"',
  item: "a JSON object",
  comma: '"," or "]"',
  end: "nothing more",
};

/**
 * Cuts a file into the texts of its objects, whether they stand on lines of their own or in an array,
 * indented or not. It holds one at a time. A fault is thrown only after every object before it.
 */
export function createSplitter(file: string): (chunk: Buffer, isLast: boolean) => Generator<Piece> {
  let rest: Buffer = Buffer.alloc(0);
  let state: keyof typeof EXPECTED = "start";
  let line = 1;

  function invalid(problem: string): ConariumError {
    return new ConariumError("input-invalid", `${file} line ${line} ${problem}`);
  }

  /** Steps over one byte between receipts. */
  function pass(byte: number): void {
    if (byte === NEWLINE) {
      line++;
      if (state === "newline") state = "object";
    } else if (byte === SPACE || byte === TAB || byte === RETURN) return;
    else if (byte === OPEN_ARRAY && state === "start") state = "first";
    else if (byte === COMMA && state === "comma") state = "item";
    else if (byte === CLOSE_ARRAY && (state === "first" || state === "comma")) state = "end";
    else if (byte >= 0xfe && state === "start") throw invalid("is UTF-16 text; save it as UTF-8");
    else throw invalid(`is not valid JSON for receipts: expected ${EXPECTED[state]}`);
  }

  return function* split(chunk, isLast) {
    const bytes = Buffer.concat([rest, chunk]);
    let at = 0;
    while (at < bytes.length) {
      const byte = bytes[at] as number;
      // Files that were joined have a mark at the start of each.
      if (byte === BYTE_ORDER_MARK[0] && !isLast && bytes.length - at < 3) break;
      if (byte === BYTE_ORDER_MARK[0] && BYTE_ORDER_MARK.equals(bytes.subarray(at, at + 3))) {
        at += 3;
        continue;
      }
      if (byte !== OPEN_OBJECT || state === "comma" || state === "end" || state === "newline") {
        pass(byte);
        at++;
        continue;
      }
      const isItem = state === "first" || state === "item";
      const { end, lines } = (isItem ? undefined : wholeLine(bytes, at)) ?? findEnd(bytes, at);
      if ((end ?? bytes.length) - at > MAX_CONARIUM_RECEIPT_BYTES)
        throw invalid(`starts an object that does not end within ${MAX_CONARIUM_RECEIPT_BYTES} bytes`);
      if (end === undefined && isLast) throw invalid("is not valid JSON: the object there is cut short");
      if (end === undefined) break;
      const text = bytes.toString("utf8", at, end);
      if (text.includes("\ufffd") && !isUtf8(bytes.subarray(at, end))) throw invalid("is not UTF-8 text");
      yield { text, line };
      line += lines;
      at = end;
      state = isItem ? "comma" : "newline";
    }
    rest = bytes.subarray(at);
    if (isLast && (state === "first" || state === "item" || state === "comma"))
      throw invalid("is not valid JSON: the array is cut short");
  };
}

/** The quick way through JSONL: inside valid JSON, no line that ends in "}" comes before one that starts with "{". */
function wholeLine(bytes: Buffer, start: number): { end: number; lines: number } | undefined {
  const next = bytes.indexOf(NEWLINE, start) + 1;
  const end = next - (bytes[next - 2] === RETURN ? 2 : 1);
  return bytes[end - 1] === CLOSE_OBJECT && bytes[next] === OPEN_OBJECT ? { end, lines: 0 } : undefined;
}

/** Where the object that opens at `start` closes. Whether it is valid is for the parser to say. */
function findEnd(bytes: Uint8Array, start: number): { end?: number; lines: number } {
  let depth = 0;
  let lines = 0;
  for (let at = start; at < bytes.length; at++) {
    const byte = bytes[at];
    if (byte === QUOTE) {
      for (at++; at < bytes.length && bytes[at] !== QUOTE; at++) if (bytes[at] === BACKSLASH) at++;
    } else if (byte === OPEN_OBJECT) depth++;
    else if (byte === CLOSE_OBJECT && --depth === 0) return { end: at + 1, lines };
    else if (byte === NEWLINE) lines++;
  }
  return { lines };
}
