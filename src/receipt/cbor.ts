import { encode, encodeInto, Tagged, Token, Tokenizer, Type } from "cborg";
import { equalBytes } from "../crypto/bytes.ts";
import { transientBytes } from "../crypto/transient.ts";
import { messageOf, SelloError } from "../error.ts";
import { MAX_CBOR_DEPTH } from "../limits.ts";

export { Tagged };

/** A decoded float, kept apart so that -8.0 never passes for the integer -8. */
export class Float {
  readonly value: number;

  constructor(value: number) {
    this.value = value;
  }
}

/** cborg takes each byte string with `slice`, and a copy of over 64 bytes costs more than all the parsing. */
class Lender extends Uint8Array {
  readonly #buffer: ArrayBuffer;

  constructor({ buffer, byteOffset, length }: Uint8Array) {
    super(buffer as ArrayBuffer, byteOffset, length);
    this.#buffer = buffer as ArrayBuffer;
  }

  override slice(start: number, end: number): Uint8Array<ArrayBuffer> {
    return new Uint8Array(this.#buffer, this.byteOffset + start, end - start);
  }

  override subarray(start: number, end: number): Uint8Array<ArrayBuffer> {
    return this.slice(start, end);
  }
}

const STRICT = {
  strict: true,
  rejectInvalidUtf8: true,
  allowIndefinite: false,
  allowUndefined: false,
  allowBigInt: true,
};

/**
 * Deterministic CBOR (RFC 8949 §4.2.1), for maps whose keys are integers, text or bytes.
 * For those keys cborg's default order is the RFC's, and is reached without encoding each key twice.
 */
export function encodeCbor(value: unknown): Uint8Array {
  return encode(value);
}

/** `encodeCbor`, for bytes that are soon dropped and cannot be more than `maxBytes`. */
export function encodeTransientCbor(value: unknown, maxBytes: number): Uint8Array {
  const room = transientBytes(maxBytes);
  return room.subarray(0, encodeInto(value, room).written);
}

/**
 * Decodes exactly one item of deterministic CBOR. Maps come back as `Map`, tags as `Tagged`
 * and floats as `Float`.
 *
 * cborg reads the tokens. The walk is ours, because its own neither bounds the depth nor checks
 * the order of keys, and re-encoding cannot tell 1.0 from 1.
 *
 * @param code The error code for bytes that are anything else.
 * @param what What the bytes should have been, for the message.
 */
export function decodeCbor(bytes: Uint8Array, code: string, what: string): unknown {
  // A Buffer's `slice` is a view, so decoded values would share its memory.
  return decodeFrom(new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length), code, what);
}

/** `decodeCbor`, with each byte string a view of the input. */
export function decodeCborInPlace(bytes: Uint8Array, code: string, what: string): unknown {
  return decodeFrom(new Lender(bytes), code, what);
}

function decodeFrom(bytes: Uint8Array, code: string, what: string): unknown {
  try {
    const tokens = new Tokenizer(bytes, STRICT);
    const value = readItem(tokens, 0);
    if (!tokens.done()) throw new Error("bytes follow its end");
    return value;
  } catch (cause) {
    throw new SelloError(code, `${what} is not deterministic CBOR: ${messageOf(cause)}`, { cause });
  }
}

/**
 * Cuts a CBOR sequence (RFC 8742) into its items. An item need only be well-formed, so that
 * one that breaks a stricter rule can be refused on its own.
 */
export function* splitCborSequence(bytes: Uint8Array): Generator<Uint8Array> {
  const tokens = new Tokenizer(new Lender(bytes), { allowIndefinite: false, allowBigInt: true });
  while (!tokens.done()) {
    const start = tokens.pos();
    try {
      for (let owed = 1; owed > 0; owed--) {
        const { type, value } = nextToken(tokens);
        if (type === Type.array) owed += value;
        else if (type === Type.map) owed += 2 * value;
        else if (type === Type.tag) owed += 1;
      }
    } catch (cause) {
      throw new SelloError("batch-malformed", `the item at byte ${start} is not CBOR: ${messageOf(cause)}`);
    }
    yield bytes.subarray(start, tokens.pos());
  }
}

function nextToken(tokens: Tokenizer): Token {
  if (tokens.done()) throw new Error("it is cut short");
  return tokens.next();
}

function readItem(tokens: Tokenizer, depth: number): unknown {
  const start = tokens.pos();
  const { type, value } = nextToken(tokens);
  if (type === Type.float) return readFloat(value, tokens.data.subarray(start, tokens.pos()));
  if (type.terminal) return value;
  if (depth === MAX_CBOR_DEPTH) throw new Error(`it nests deeper than ${MAX_CBOR_DEPTH}`);
  if (type === Type.tag) return new Tagged(value, readItem(tokens, depth + 1));
  if (type === Type.map) return readMap(tokens, value, depth + 1);
  const items: unknown[] = [];
  while (items.length < value) items.push(readItem(tokens, depth + 1));
  return items;
}

function readMap(tokens: Tokenizer, size: number, depth: number): Map<unknown, unknown> {
  const map = new Map<unknown, unknown>();
  for (let i = 0, previous = -1; i < size; i++) {
    const start = tokens.pos();
    const key = readItem(tokens, depth);
    if (previous >= 0 && !sortsBefore(tokens.data, previous, start, tokens.pos())) {
      throw new Error("a map's keys are repeated or out of order");
    }
    previous = start;
    map.set(key, readItem(tokens, depth));
  }
  return map;
}

/** No CBOR item is a prefix of another, so two keys differ before either ends, or are equal. */
function sortsBefore(data: Uint8Array, first: number, second: number, secondEnd: number): boolean {
  for (let a = first, b = second; b < secondEnd; a++, b++) {
    if (data[a] !== data[b]) return (data[a] as number) < (data[b] as number);
  }
  return false;
}

function readFloat(value: number, bytes: Uint8Array): Float {
  const shortest = encode(value, {
    typeEncoders: { number: () => new Token(Type.float, value) },
  });
  if (!equalBytes(bytes, shortest)) throw new Error("a float is not in its shortest form");
  return new Float(value);
}
