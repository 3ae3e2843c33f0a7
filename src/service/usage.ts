import { SelloError } from "../error.ts";
import type { Notary } from "./notary.ts";
import type { NotaryOptions } from "./options.ts";

// An author's mistakes, which JavaScript would let pass until a call came, or for ever.

type Rule = [wanted: string, holds: (value: unknown) => boolean];

const isText = (value: unknown): boolean => typeof value === "string";
const isObject = (value: unknown): value is object => typeof value === "object" && value !== null;
const isTexts = (value: unknown): boolean => Array.isArray(value) && value.every(isText);
const TEXT: Rule = ["a string", isText];
const TEXTS: Rule = ["an array of strings", isTexts];
const FUNCTION: Rule = ["a function", (value) => typeof value === "function"];
const FILE_OR_OBJECT: Rule = ["a file's name or an object", (value) => isText(value) || isObject(value)];

const OPTIONS: Record<keyof NotaryOptions, Rule> = {
  dir: TEXT,
  service: TEXT,
  serviceKey: FILE_OR_OBJECT,
  issuers: [
    "an array of one or more { keys, iss }",
    (value) =>
      Array.isArray(value) &&
      value.length > 0 &&
      value.every((issuer) => isObject(issuer) && "keys" in issuer),
  ],
  audience: ["a string or an array of strings", (value) => isText(value) || isTexts(value)],
  allowTokensWithoutOwnerKey: ["true or false", (value) => typeof value === "boolean"],
  policy: FILE_OR_OBJECT,
  connect: FUNCTION,
  registry: TEXTS,
  rootPub: TEXTS,
  outbox: TEXT,
  maxPendingBytes: ["a number above 0", (value) => typeof value === "number" && value > 0],
  maxHeartbeatsPerMinute: ["a number from 0", (value) => typeof value === "number" && value >= 0],
  waitForProofMs: [
    "a number of milliseconds, below 2^31",
    (value) => typeof value === "number" && value >= 0 && value < 2 ** 31,
  ],
  onError: FUNCTION,
};

/** A misspelt option would leave its default in force, such as the issuer of `sello dev`. No message quotes a value. */
export function checkOptions(options: NotaryOptions): void {
  if (!isObject(options))
    throw new SelloError("usage", 'openNotary takes an object, such as { dir: ".sello" }');
  for (const [name, value] of Object.entries(options)) {
    if (!Object.hasOwn(OPTIONS, name))
      throw new SelloError(
        "usage",
        `openNotary has no option ${name}; it has ${Object.keys(OPTIONS).join(", ")}`,
      );
    const [wanted, holds] = OPTIONS[name as keyof NotaryOptions];
    if (value !== undefined && !holds(value)) throw new SelloError("usage", `${name} must be ${wanted}`);
  }
}

export function requireNotary(notary: Notary): void {
  if (typeof notary?.begin !== "function")
    throw new SelloError("usage", "this needs a notary; pass the result of `await openNotary()`");
}

/** Anything else would fail as it was sealed, and with it every call that shared its commit. */
export function requireActionType(actionType: string): void {
  if (!isText(actionType))
    throw new SelloError("usage", 'an action type must be a string such as "payments.refund"');
}

export function checkWrappable(actionType: string, handler: unknown): void {
  requireActionType(actionType);
  if (typeof handler !== "function")
    throw new SelloError("usage", "wrap takes an action type and a function");
  if (Object.prototype.toString.call(handler).endsWith("GeneratorFunction]")) {
    throw new SelloError(
      "usage",
      "a generator acts after it has returned, so wrap would record a success too early; use begin and finish",
    );
  }
}
