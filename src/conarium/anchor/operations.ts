import { createHash } from "node:crypto";
import { ripemd160 } from "@noble/hashes/legacy.js";
import { keccak_256 } from "@noble/hashes/sha3.js";
import { joinBytes, toHex, utf8 } from "../../crypto/bytes.ts";

export const APPEND = 0xf0;
const PREPEND = 0xf1;
export const SHA1 = 0x02;
export const SHA256 = 0x08;

export interface ProofHash {
  name: string;
  bytes: number;
  create(): { update(data: Uint8Array): unknown; digest(): Uint8Array };
}

/** By their tags. OpenSSL has no Keccak with the original padding, and some builds lack RIPEMD-160. */
export const HASHES: ReadonlyMap<number, ProofHash> = new Map<number, ProofHash>([
  [SHA1, { name: "sha1", bytes: 20, create: () => createHash("sha1") }],
  [0x03, { name: "ripemd160", bytes: 20, create: () => ripemd160.create() }],
  [SHA256, { name: "sha256", bytes: 32, create: () => createHash("sha256") }],
  [0x67, { name: "keccak256", bytes: 32, create: () => keccak_256.create() }],
]);

export interface Operation {
  tag: number;
  /** Empty, but for append and prepend. */
  argument: Uint8Array;
}

export function takesArgument(tag: number): boolean {
  return tag === APPEND || tag === PREPEND;
}

/** What an operation makes of a message, or undefined if OpenTimestamps has no such operation. */
export function applyOperation({ tag, argument }: Operation, message: Uint8Array): Uint8Array | undefined {
  if (tag === APPEND) return joinBytes([message, argument]);
  if (tag === PREPEND) return joinBytes([argument, message]);
  if (tag === 0xf2) return Uint8Array.from(message).reverse();
  if (tag === 0xf3) return utf8(toHex(message));
  const hash = HASHES.get(tag)?.create();
  hash?.update(message);
  return hash?.digest();
}
