import { toHex } from "../crypto/bytes.ts";
import { Float, Tagged } from "../receipt/cbor.ts";

export type Json = string | number | boolean | null | Json[] | { [name: string]: Json };

/** Decoded CBOR, for reading: bytes become hex, and numbers that JSON cannot hold become text. */
export function fieldsJson(map: ReadonlyMap<unknown, unknown>): Record<string, Json> {
  const json: Record<string, Json> = {};
  for (const [key, value] of map) {
    const name = typeof key === "string" ? key : nameOf(key);
    // Assigning to this one name would set the prototype.
    if (name === "__proto__") Object.defineProperty(json, name, { value: toJson(value), enumerable: true });
    else json[name] = toJson(value);
  }
  return json;
}

/** A key that is itself a container is not quoted, since nested quoting would double at every level. */
function nameOf(key: unknown): string {
  const json = toJson(key);
  return typeof json === "object"
    ? JSON.stringify(json).replaceAll('"', "'").replaceAll("\\", "/")
    : String(json);
}

function toJson(value: unknown): Json {
  if (value instanceof Uint8Array) return toHex(value);
  if (value instanceof Map) return fieldsJson(value);
  if (Array.isArray(value)) return value.map(toJson);
  if (value instanceof Tagged) return { tag: value.tag, value: toJson(value.value) };
  if (value instanceof Float) return Number.isFinite(value.value) ? value.value : String(value.value);
  return typeof value === "bigint" ? String(value) : (value as Json);
}
