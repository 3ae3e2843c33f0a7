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
    return JSON.stringify(sortedCopy(value, "", 0)) ?? "null";
  } catch (cause) {
    throw new SelloError("value-unhashable", `the value cannot be written as JSON: ${messageOf(cause)}`, {
      cause,
    });
  }
}

/** JCS writes strings and numbers as `JSON.stringify` does, so only the order of members is ours to set. */
function sortedCopy(given: unknown, key: string | number, depth: number): unknown {
  if (typeof given === "string" || typeof given === "number") return given;
  const toJSON = (given as { toJSON?: unknown } | null | undefined)?.toJSON;
  const value: unknown = typeof toJSON === "function" ? toJSON.call(given, String(key)) : given;
  if (typeof value === "function") return undefined;
  if (typeof value !== "object" || value === null || isBoxed(value)) return value;
  if (depth === MAX_JSON_DEPTH) throw new Error(`it is circular, or nests deeper than ${MAX_JSON_DEPTH}`);
  if (Array.isArray(value)) return value.map((item, i) => sortedCopy(item, i, depth + 1));

  const names = sortNames(Object.keys(value));
  // A plain object lists names such as "7" first, whatever their order, and gives `__proto__` another meaning.
  const isPlain = !names.some(
    (name) => (name.charCodeAt(0) >= 0x30 && name.charCodeAt(0) <= 0x39) || name === "__proto__",
  );
  const copy: Record<string, unknown> = isPlain ? {} : Object.create(null);
  for (const name of names)
    copy[name] = sortedCopy((value as Record<string, unknown>)[name], name, depth + 1);
  return isPlain ? copy : new Proxy(copy, { ownKeys: () => names });
}

/** By UTF-16 code unit. Most objects are small, and for those insertion is several times as fast as `sort`. */
function sortNames(names: string[]): string[] {
  if (names.length > 24) return names.sort();
  for (let i = 1; i < names.length; i++) {
    const name = names[i] as string;
    let at = i;
    for (; at > 0 && (names[at - 1] as string) > name; at--) names[at] = names[at - 1] as string;
    names[at] = name;
  }
  return names;
}

function isBoxed(value: object): boolean {
  return (
    value instanceof String || value instanceof Number || value instanceof Boolean || value instanceof BigInt
  );
}
