import { createHash } from "node:crypto";
import { SelloError } from "../../src/error.ts";

export const hex = (bytes: Uint8Array) => Buffer.from(bytes).toString("hex");
export const unhex = (text: string) => new Uint8Array(Buffer.from(text.replace(/\s/g, ""), "hex"));
export const unbase64 = (text: string) => new Uint8Array(Buffer.from(text, "base64"));
export const filled = (length: number, byte: number) => new Uint8Array(length).fill(byte);
export const joined = (...parts: Uint8Array[]) => new Uint8Array(Buffer.concat(parts));

/** SHA-256 by other code than the one under test. */
export const digest = (...parts: (Uint8Array | string)[]) =>
  new Uint8Array(parts.reduce((hash, part) => hash.update(part), createHash("sha256")).digest());

export const flipped = (bytes: Uint8Array, at = 0) => bytes.map((byte, i) => (i === at ? byte ^ 1 : byte));

function codeOfThrown(thrown: unknown) {
  if (thrown instanceof SelloError) return thrown.code;
  throw thrown;
}

/** The code with which a call fails, or "ok". Any other kind of error fails the test. */
export function codeOf(call: () => unknown) {
  try {
    call();
    return "ok";
  } catch (thrown) {
    return codeOfThrown(thrown);
  }
}

export const codeAfter = (promise: Promise<unknown>) => promise.then(() => "ok", codeOfThrown);
