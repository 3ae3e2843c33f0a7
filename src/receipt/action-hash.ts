import { sha256, sha256Text } from "../crypto/primitives.ts";
import { messageOf, SelloError } from "../error.ts";
import { MAX_JSON_DEPTH } from "../limits.ts";

/**
 * The hash that a receipt holds for an action's input or output: SHA-256 of a
 * `Uint8Array` as it is, and of anything else as canonical JSON.
 *
 * @example
 * hashAction({ method: "tools/call", params: { name: "refund", arguments: { order: 7 } } });
 */
export function hashAction(value: unknown): Uint8Array {
  return value instanceof Uint8Array ? sha256(value) : sha256Text(canonicalJson(value));
}

/**
 * RFC 8785 (JCS) of the JSON that `JSON.stringify` would put on the wire: `toJSON` is
 * honoured, undefined members are dropped, and NaN is null, as is a missing value.
 *
 * JCS has no form for a lone surrogate. It is escaped as on the wire, so that one
 * bad character cannot cost an action its receipt.
 */
export function canonicalJson(value: unknown): string {
  try {
    return serialize(value, "", 0) ?? "null";
  } catch (cause) {
    throw new SelloError("value-unhashable", `the value cannot be written as JSON: ${messageOf(cause)}`, {
      cause,
    });
  }
}

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the characters that JSON escapes
const NEEDS_ESCAPE = /["\\\u0000-\u001f\ud800-\udfff]/;

function quote(text: string): string {
  return NEEDS_ESCAPE.test(text) ? JSON.stringify(text) : `"${text}"`;
}

function serialize(given: unknown, key: string | number, depth: number): string | undefined {
  if (typeof given === "string") return quote(given);
  if (typeof given === "number") return Number.isFinite(given) ? `${given}` : "null";
  const toJSON = (given as { toJSON?: unknown } | null | undefined)?.toJSON;
  const value: unknown = typeof toJSON === "function" ? toJSON.call(given, String(key)) : given;
  if (typeof value !== "object" || value === null || isBoxed(value)) return JSON.stringify(value);
  if (depth === MAX_JSON_DEPTH) throw new Error(`it is circular, or nests deeper than ${MAX_JSON_DEPTH}`);

  let members = "";
  if (Array.isArray(value)) {
    for (let i = 0; i < value.length; i++)
      members += `${i ? "," : ""}${serialize(value[i], i, depth + 1) ?? "null"}`;
    return `[${members}]`;
  }
  // The default order is by UTF-16 code unit, which is the one that JCS asks for.
  for (const name of Object.keys(value).sort()) {
    const member = serialize((value as Record<string, unknown>)[name], name, depth + 1);
    if (member !== undefined) members += `${members && ","}${quote(name)}:${member}`;
  }
  return `{${members}}`;
}

function isBoxed(value: object): boolean {
  return (
    value instanceof String || value instanceof Number || value instanceof Boolean || value instanceof BigInt
  );
}
