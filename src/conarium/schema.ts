import { isObject, type JsonObject } from "../json.ts";
import { ConariumError } from "./failure.ts";
import { parseJson } from "./json.ts";
import { plainReceiptHash } from "./plain-hash.ts";
import { HASH_TEXT, type Receipt, receiptHash } from "./receipt.ts";

const VERSIONS: unknown[] = [1, 2, 3, 4].map((minor) => `conarium-receipt/0.${minor}`);
const DECLARED: unknown[] = ["protocol", "operator-declared"];

/** The first two checks, which need no other receipt and no key: the schema, then the hash. */
export function parseReceipt(text: string, where: string): Receipt {
  const value = parseJson(text, where);
  const problem = isObject(value) ? schemaProblem(value) : "it must be an object";
  if (problem) throw new ConariumError("input-invalid", `${where} is not a receipt: ${problem}`);
  const receipt = value as Receipt;
  const hash = text.includes("\\") ? receiptHash(receipt) : plainReceiptHash(receipt);
  if (hash !== receipt.chain.hash)
    throw new ConariumError(
      "hash-mismatch",
      `${where} was altered: its contents do not match its chain.hash`,
    );
  return receipt;
}

/** As loose as published receipts need: they differ in their inner names, and some have impossible times. */
function schemaProblem(receipt: JsonObject): string | undefined {
  const minor = VERSIONS.indexOf(receipt.v) + 1;
  if (minor === 0) return "v must be conarium-receipt/0.1 to 0.4";
  if (!isName(receipt.id)) return "id must be text that is not empty";
  if (typeof receipt.ts !== "string") return "ts must be text";
  for (const name of ["period", "request", "masking", "outcome"])
    if (receipt[name] === undefined || receipt[name] === null) return `${name} is missing`;
  for (const name of ["dataRefs", "flags"])
    if (!Array.isArray(receipt[name])) return `${name} must be an array`;
  if (!isObject(receipt.policy) || typeof receipt.policy.decision !== "string")
    return "policy.decision must be text";
  if (receipt.consentRef !== null) return "consentRef must be null";
  if (receipt.anchor === undefined) return "anchor is missing";
  return (
    chainProblem(receipt) ??
    actorProblem(receipt.actor, minor) ??
    (minor >= 3 ? provenanceProblem(receipt) : undefined) ??
    (minor >= 4 ? disclosureProblem(receipt) : undefined)
  );
}

function chainProblem({ chain, hash }: JsonObject): string | undefined {
  if (!isObject(chain) || !Number.isSafeInteger(chain.seq)) return "chain.seq must be an integer";
  if (typeof chain.prevHash !== "string") return "chain.prevHash must be text";
  if (typeof chain.hash !== "string") return "chain.hash must be text";
  // The specification leaves it out of the hash, so it could carry anything into a signed receipt.
  if (hash !== undefined && hash !== chain.hash) return "it has a top-level hash, which no signature covers";
}

function actorProblem(actor: unknown, minor: number): string | undefined {
  if (!isObject(actor)) return "actor is missing";
  if (minor === 1) return actor.type === "service" ? undefined : "actor.type must be service in 0.1";
  if (actor.type !== "service" && actor.type !== "user") return "actor.type must be service or user";
  if (!isName(actor.assurance)) return "actor.assurance must be text that is not empty";
  if (actor.type === "user" && actor.assurance === "shared-token")
    return "actor.type cannot be user with a shared-token";
}

function provenanceProblem({ model, client }: JsonObject): string | undefined {
  return (
    sourceProblem("model", model, DECLARED, ["provider", "name", "version"]) ??
    sourceProblem("client", client, DECLARED, ["name", "version"])
  );
}

function disclosureProblem(receipt: JsonObject): string | undefined {
  const problem =
    sourceProblem("disclosure", receipt.disclosure, ["measured"], ["hash", "bytes"]) ??
    sourceProblem("destination", receipt.destination, ["operator-declared"], ["value"]);
  if (problem) return problem;
  const { disclosure, destination } = receipt as Record<"disclosure" | "destination", JsonObject>;
  if (disclosure.source === "measured") {
    if (typeof disclosure.hash !== "string" || !HASH_TEXT.test(disclosure.hash))
      return "disclosure.hash must be sha256: and 64 lowercase hex digits";
    if (!Number.isInteger(disclosure.bytes) || (disclosure.bytes as number) < 0)
      return "disclosure.bytes must be a whole number";
  }
  if (destination.source !== "undeclared" && !isName(destination.value))
    return "destination.value must be text that is not empty";
}

function sourceProblem(
  name: string,
  part: unknown,
  sources: unknown[],
  values: string[],
): string | undefined {
  if (!isObject(part)) return `${name} is missing`;
  if (sources.includes(part.source)) return undefined;
  if (part.source !== "undeclared") return `${name}.source must be ${sources.join(", ")} or undeclared`;
  const stated = values.find((value) => part[value] !== null);
  return stated && `${name}.${stated} must be present and null when its source is undeclared`;
}

function isName(value: unknown): boolean {
  return typeof value === "string" && value !== "";
}
