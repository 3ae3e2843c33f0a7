import type { SigningKey } from "../../src/crypto/signing-key.ts";
import { base64, hash, hex, join, keyOf, NOON, unhex, zeros } from "./cast.ts";

// The log's formats by their plain definitions. This shares no code with src/tlog.

export interface BucketRecord {
  reference: Uint8Array;
  index: number;
}

export const u64 = (value: number): Uint8Array => unhex(value.toString(16).padStart(16, "0"));
export const leafHash = (leaf: Uint8Array): Uint8Array => hash(unhex("00"), leaf);
export const receiptLeaf = (time: number, envelope: Uint8Array): Uint8Array =>
  join(unhex("00"), u64(time), envelope);

export function indexLeaf(time: number, bits: number, root: Uint8Array): Uint8Array {
  return join(unhex("01"), u64(time), Uint8Array.of(bits), root);
}

export function rootOf(leaves: Uint8Array[]): Uint8Array {
  if (leaves.length === 1) return leafHash(leaves[0] as Uint8Array);
  const half = 2 ** Math.ceil(Math.log2(leaves.length) - 1);
  return hash(unhex("01"), rootOf(leaves.slice(0, half)), rootOf(leaves.slice(half)));
}

/** Each sibling that the proven leaves do not give: level by level, left to right. */
export function proofOf(leaves: Uint8Array[], proven: number[]): Uint8Array[] {
  const proof: Uint8Array[] = [];
  for (let width = 1; width < leaves.length; width *= 2) {
    const known = new Set(proven.map((index) => Math.floor(index / width)));
    for (const node of known) {
      const sibling = leaves.slice((node ^ 1) * width, ((node ^ 1) + 1) * width);
      if (!known.has(node ^ 1) && sibling.length > 0) proof.push(rootOf(sibling));
    }
  }
  return proof;
}

export function bucketOf(reference: Uint8Array, bits: number): number {
  return Number(BigInt(`0x${hex(reference)}`) >> BigInt(256 - bits));
}

/** Every bucket's chain, in order. */
export function chainsOf(records: BucketRecord[], bits: number): Uint8Array[] {
  const chains = Array<Uint8Array>(2 ** bits).fill(zeros(32));
  for (const { reference, index } of records) {
    const bucket = bucketOf(reference, bits);
    chains[bucket] = hash(unhex("02"), chains[bucket] as Uint8Array, reference, u64(index));
  }
  return chains;
}

const [LOG_TYPE, WITNESS_TYPE] = [unhex("01"), unhex("04")];
const utf8 = (text: string): Uint8Array => new TextEncoder().encode(text);

function idOf(key: SigningKey, type: Uint8Array): Uint8Array {
  return hash(`${key.kid}\n`, type, key.publicKey).subarray(0, 4);
}

function vkeyOf(key: SigningKey, type: Uint8Array): string {
  return `${key.kid}+${hex(idOf(key, type))}+${base64(type, key.publicKey)}`;
}

export const logKey = keyOf("log.example/api");
export const LOG_VKEY = vkeyOf(logKey, LOG_TYPE);
const witnessKey = (name: string): SigningKey => keyOf(`witness.example/${name}`);

export function policyOf(...rules: string[]): string {
  const witnesses = ["w1", "w2", "w3"].map(
    (name) => `witness ${name} ${vkeyOf(witnessKey(name), WITNESS_TYPE)}`,
  );
  return `${[`log ${LOG_VKEY}`, ...witnesses, ...rules].join("\n")}\n`;
}

export const POLICY = policyOf("group auditors 2 w1 w2 w3", "quorum auditors");

export function checkpointText(leaves: Uint8Array[], origin = logKey.kid): string {
  return `${origin}\n${leaves.length}\n${base64(rootOf(leaves))}\n`;
}

export function signedNote(text: string, key = logKey): string {
  return `${text}\n— ${key.kid} ${base64(idOf(key, LOG_TYPE), key.sign(utf8(text)))}\n`;
}

export function cosignature(text: string, witness: string, secondsAfterNoon = 0): string {
  const [key, time] = [witnessKey(witness), NOON / 1000 + secondsAfterNoon];
  const signature = key.sign(utf8(`cosignature/v1\ntime ${time}\n${text}`));
  return `— ${key.kid} ${base64(idOf(key, WITNESS_TYPE), u64(time), signature)}\n`;
}
