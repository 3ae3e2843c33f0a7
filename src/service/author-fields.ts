import { SelloError } from "../error.ts";
import type { Fields, FieldValue } from "../receipt/body.ts";
import type { AuthorFields } from "./notary.ts";

/** With the other limits, this keeps every envelope within its 16 KiB. */
const MAX_FIELDS_BYTES = 8 * 1024;
const MAX_DEPTH = 16;
/** The most that CBOR spends on an item's head, within these limits. */
const HEAD_BYTES = 5;
const LONE_SURROGATE = /\p{Cs}/u;

/** A private copy of an author's fields, of which every one will encode and be read back. */
export interface CheckedFields {
  fields: Fields;
  bytes: number;
}

export const NO_FIELDS: CheckedFields = { fields: {}, bytes: 0 };

/** Adds fields to those already checked. Each one that is wrong is left out, and given to `onInvalid`. */
export function addFields(
  base: CheckedFields,
  added: AuthorFields | undefined,
  onInvalid: (problem: SelloError) => void,
): CheckedFields {
  if (added === undefined) return base;
  const members = Object.entries(base.fields);
  let { bytes } = base;

  function spend(length: number): void {
    bytes += HEAD_BYTES + length;
    if (bytes > MAX_FIELDS_BYTES) throw new Error(`takes the fields past ${MAX_FIELDS_BYTES} bytes`);
  }

  function text(value: string): string {
    spend(Buffer.byteLength(value));
    if (LONE_SURROGATE.test(value)) throw new Error("holds half of a surrogate pair");
    return value;
  }

  function copy(value: unknown, depth: number): FieldValue {
    if (typeof value === "string") return text(value);
    spend(value instanceof Uint8Array ? value.length : 0);
    if (value instanceof Uint8Array) return new Uint8Array(value);
    if (typeof value === "number" && Number.isInteger(value) && Math.abs(value) < 2 ** 32) return value || 0;
    if (depth === MAX_DEPTH) throw new Error(`is circular, or nests deeper than ${MAX_DEPTH}`);
    if (Array.isArray(value)) return Array.from(value, (item) => copy(item, depth + 1));
    if (!isPlainObject(value)) {
      throw new Error(
        "may hold only text, bytes, whole numbers below 2^32, and arrays and plain objects of those",
      );
    }
    const defined = Object.entries(value).filter(([, member]) => member !== undefined);
    return Object.fromEntries(defined.map(([name, member]) => [text(name), copy(member, depth + 1)]));
  }

  if (!isPlainObject(added)) {
    onInvalid(new SelloError("fields-invalid", "a receipt's fields must be a plain object"));
    return base;
  }
  for (const name of Object.keys(added)) {
    const before = bytes;
    try {
      if (name.startsWith("sello.")) throw new Error('has a name that begins with "sello."');
      if (added[name] !== undefined) members.push([text(name), copy(added[name], 0)]);
    } catch (cause) {
      bytes = before;
      const problem = cause instanceof Error ? cause.message : "cannot be read";
      onInvalid(
        new SelloError("fields-invalid", `the field ${JSON.stringify(name.slice(0, 80))} ${problem}`),
      );
    }
  }
  return { fields: Object.fromEntries(members), bytes };
}

function isPlainObject(value: unknown): value is object {
  if (typeof value !== "object" || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}
