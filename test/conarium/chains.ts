import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Access, receiptBody } from "../../src/conarium/access.ts";
import { GENESIS_HASH, receiptHash } from "../../src/conarium/receipt.ts";
import { signHash } from "../../src/conarium/signature.ts";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { tempDir } from "../support/temp-dir.ts";

// biome-ignore lint/suspicious/noExplicitAny: tests bend receipts into any shape
export type Loose = Record<string, any>;

export const key = signingKey("gateway", new Uint8Array(32).fill(7));
export const pubkey = [key];

export function access(object = "public.orders", more: Partial<Access> = {}): Access {
  return {
    actor: { id: "agent" },
    tool: "query",
    target: "shop",
    dataRefs: [{ source: "shop", object }],
    policy: { id: "shop", version: "1" },
    ...more,
  };
}

/** Hashes and signs a receipt as it stands, as a signer that lies would. */
export function seal(receipt: Loose, signer = key): Loose {
  const hash = receiptHash(receipt as never);
  return { ...receipt, chain: { ...receipt.chain, hash }, sig: signHash(hash, signer), anchor: null };
}

export function chainOf(accesses: number | Access[], signer = key): Loose[] {
  let prevHash = GENESIS_HASH;
  const all = typeof accesses === "number" ? Array.from({ length: accesses }, () => access()) : accesses;
  return all.map((each, i) => {
    const receipt = seal({ ...receiptBody(each), chain: { seq: i + 1, prevHash } }, signer);
    prevHash = receipt.chain.hash;
    return receipt;
  });
}

export const jsonl = (receipts: unknown[]) => receipts.map((each) => `${JSON.stringify(each)}\n`).join("");

/** A file of the given text, or of the given receipts as JSONL. */
export function save(contents: string | Uint8Array | unknown[], name = "chain.jsonl", dir = tempDir()) {
  writeFileSync(join(dir, name), Array.isArray(contents) ? jsonl(contents) : contents);
  return join(dir, name);
}
