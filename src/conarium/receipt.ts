import { hash } from "node:crypto";
import { isObject, type JsonObject } from "../json.ts";
import { canonicalJson } from "../receipt/action-hash.ts";

export const RECEIPT_VERSION = "conarium-receipt/0.4";
export const GENESIS_HASH = `sha256:${"0".repeat(64)}`;
export const HASH_TEXT = /^sha256:[0-9a-f]{64}$/;

export interface Signature {
  alg: "Ed25519";
  keyId: string;
  value: string;
}

/** What a receipt of any version holds once it has passed the schema. Other members are allowed, and hashed. */
export interface Receipt extends JsonObject {
  v: string;
  id: string;
  ts: string;
  dataRefs: unknown[];
  policy: { decision: string };
  chain: { seq: number; prevHash: string; hash: string };
  /** Outside the hash, like `anchor`, so either may hold anything. */
  sig?: unknown;
  anchor: unknown;
}

/** Conarium's spelling of a SHA-256. Text is hashed as UTF-8. */
export function hashText(data: string | Uint8Array): string {
  return `sha256:${hash("sha256", data, "hex")}`;
}

/** For `request.argsHash`. A string is hashed as it is, and anything else as canonical JSON. */
export function hashArgs(args: unknown): string {
  return hashText(typeof args === "string" ? args : canonicalJson(args));
}

/** What `chain.hash` must be. */
export function receiptHash(receipt: JsonObject & { chain: JsonObject }): string {
  return hashText(
    canonicalJson({
      ...receipt,
      chain: { ...receipt.chain, hash: undefined },
      hash: undefined,
      sig: undefined,
      anchor: undefined,
    }),
  );
}

/** The objects that a receipt names, each once, whether or not it was denied. It need not pass the schema. */
export function namedObjects({ dataRefs, request }: JsonObject): string[] {
  const names = Array.isArray(dataRefs)
    ? dataRefs.map((ref) => (isObject(ref) ? ref.object : undefined))
    : [];
  if (isObject(request) && request.tool === "describe_table") names.push(request.target);
  return [...new Set(names.filter((name): name is string => typeof name === "string" && name !== ""))];
}

/** Whether the receipt is of a query or search that names no object, and so might be of any. */
export function isUnassigned(receipt: JsonObject): boolean {
  const tool = isObject(receipt.request) ? receipt.request.tool : undefined;
  return (tool === "query" || tool === "search") && namedObjects(receipt).length === 0;
}

/** Whether any part of the receipt says that the call was refused. */
export function isDenied({ policy, outcome }: JsonObject): boolean {
  return (
    (isObject(policy) && policy.decision === "deny") ||
    (isObject(outcome) && (outcome.denied === true || outcome.status === "denied"))
  );
}
