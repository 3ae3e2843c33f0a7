import { toHex, utf8 } from "../crypto/bytes.ts";
import { SelloError } from "../error.ts";
import { MAX_ACTION_TYPE_BYTES } from "../limits.ts";
import { decodeCbor, encodeCbor, Tagged } from "./cbor.ts";
import type { Header } from "./header.ts";
import { formatTimestamp, parseTimestamp } from "./timestamp.ts";

export const STATUSES = ["success", "error", "denied"] as const;
export type Status = (typeof STATUSES)[number];

/** The output hash of a denied action. It is the hash of nothing. */
export const NO_OUTPUT: Uint8Array = new Uint8Array(32);

/** What a service attests about one action. */
export interface Action {
  actionType: string;
  inputHash: Uint8Array;
  outputHash: Uint8Array;
  status: Status;
  /** When the action completed, by the service's clock, in Unix milliseconds. */
  timestamp: number;
}

export type FieldValue = string | number | boolean | null | Uint8Array | readonly FieldValue[] | Fields;

/** What a service adds under its own identifier. */
export interface Fields {
  readonly [name: string]: FieldValue;
}

export interface Body extends Action {
  /** The body's exact bytes, which keep whatever this software does not understand. */
  bytes: Uint8Array;
  /** The service-defined fields, by service identifier. */
  fields: ReadonlyMap<string, ReadonlyMap<unknown, unknown>>;
}

const KEYS: readonly unknown[] = [
  "timestamp",
  "action-type",
  "result-status",
  "agent-identifier",
  "action-input-hash",
  "action-output-hash",
  "service-defined-fields",
];

export function agentIdentifier(tokenReference: Uint8Array): string {
  return toHex(tokenReference).slice(0, 32);
}

export function checkActionType(actionType: string): void {
  if (actionType.length * 3 <= MAX_ACTION_TYPE_BYTES || utf8(actionType).length <= MAX_ACTION_TYPE_BYTES)
    return;
  throw new SelloError(
    "action-type-too-long",
    `an action type may have at most ${MAX_ACTION_TYPE_BYTES} bytes`,
  );
}

export function encodeBody(
  action: Action,
  tokenReference: Uint8Array,
  own?: { service: string; fields: Fields },
): Uint8Array {
  checkActionType(action.actionType);
  return encodeCbor({
    timestamp: new Tagged(0, formatTimestamp(action.timestamp)),
    "action-type": action.actionType,
    "result-status": action.status,
    "agent-identifier": agentIdentifier(tokenReference),
    "action-input-hash": action.inputHash,
    "action-output-hash": action.status === "denied" ? NO_OUTPUT : action.outputHash,
    ...(own && { "service-defined-fields": { [own.service]: own.fields } }),
  });
}

export function decodeBody(bytes: Uint8Array, header: Pick<Header, "tokenReference" | "patch">): Body {
  const map = decodeCbor(bytes, "body-malformed", "the receipt's body");
  if (!(map instanceof Map)) throw malformed("is not a map");
  // ChaCha20-Poly1305 does not commit to its key. With a fixed opening, a service
  // cannot craft one ciphertext that two keys open as two valid bodies.
  if (map.keys().next().value !== "timestamp") throw malformed("does not begin with its timestamp");
  for (const key of map.keys()) {
    if (typeof key !== "string") throw malformed("has a key that is not text");
    if (header.patch === 0 && !KEYS.includes(key))
      throw malformed("has a key that Sello 0.1.0 does not define");
  }

  const tagged = map.get("timestamp");
  const isDate = tagged instanceof Tagged && tagged.tag === 0 && typeof tagged.value === "string";
  const timestamp = isDate ? parseTimestamp(tagged.value) : undefined;
  if (timestamp === undefined) throw malformed("has no RFC 3339 timestamp in UTC, under tag 0");
  const actionType = map.get("action-type");
  if (typeof actionType !== "string") throw malformed("has no action type");
  checkActionType(actionType);
  const status = map.get("result-status");
  if (!STATUSES.includes(status)) throw malformed("has a status other than success, error or denied");
  const inputHash = readHash(map, "action-input-hash");
  const outputHash = readHash(map, "action-output-hash");
  if (status === "denied" && outputHash.some(Boolean))
    throw malformed("is a denial, but its output hash is not zero");
  if (map.get("agent-identifier") !== agentIdentifier(header.tokenReference)) {
    throw new SelloError(
      "agent-mismatch",
      "the receipt's agent identifier is not that of its token reference",
    );
  }
  const fields = readFields(
    map.has("service-defined-fields") ? map.get("service-defined-fields") : new Map(),
  );
  return {
    bytes,
    actionType,
    inputHash,
    outputHash,
    status,
    timestamp,
    fields,
  };
}

function readHash(map: Map<unknown, unknown>, key: string): Uint8Array {
  const hash = map.get(key);
  if (hash instanceof Uint8Array && hash.length === 32) return hash;
  throw malformed(`has no ${key} of 32 bytes`);
}

function readFields(fields: unknown): Body["fields"] {
  if (
    fields instanceof Map &&
    [...fields].every(([name, own]) => typeof name === "string" && own instanceof Map)
  ) {
    return fields;
  }
  throw malformed("has service-defined fields that are not a map from service to map");
}

function malformed(problem: string): SelloError {
  return new SelloError("body-malformed", `the receipt's body ${problem}`);
}
