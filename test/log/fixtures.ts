import { expect } from "vitest";
import type { LogApi, LookupPage } from "../../src/client/log-api.ts";
import { equalBytes, utf8 } from "../../src/crypto/bytes.ts";
import { randomBytes } from "../../src/crypto/primitives.ts";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { signEnvelope } from "../../src/receipt/envelope.ts";
import { encodeHeader } from "../../src/receipt/header.ts";
import { decodeLeaf, type IndexLeaf, type ReceiptLeaf } from "../../src/tlog/leaf.ts";
import { hashLeaf, verifyInclusion } from "../../src/tlog/merkle.ts";
import type { TrustedLog } from "../../src/tlog/policy.ts";
import { bucketOf, EMPTY_CHAIN, extendChain, verifyBucket } from "../../src/tlog/reference-index.ts";
import { verifyWitnessedCheckpoint } from "../../src/tlog/witnessed.ts";

export const LOG_URL = "https://log.test/api";
export const SERVICE_KEY = signingKey("service-1");

/** A new envelope. A log cannot tell its random payload from a sealed one. */
export function envelope({
  reference = randomBytes(32),
  key = SERVICE_KEY,
  logUrl = LOG_URL,
  bytes = 64,
} = {}) {
  return signEnvelope(
    encodeHeader({ kid: utf8(key.kid), tokenReference: reference, logUrl }),
    randomBytes(bytes),
    key,
  );
}

export const envelopes = (count: number, options?: Parameters<typeof envelope>[0]) =>
  Array.from({ length: count }, () => envelope(options));

/** Follows a lookup through all its pages, and checks every proof and that nothing is left out. */
export async function provenLookup(api: LogApi, log: TrustedLog, reference: Uint8Array) {
  const pages: LookupPage[] = [await api.lookup({ reference })];
  const head = pages[0].head;
  const checkpoint = verifyWitnessedCheckpoint(head.checkpoint, log);
  for (let from = pages[0].next; from !== undefined; from = pages.at(-1).next) {
    pages.push(await api.lookup({ reference, from, size: checkpoint.size }));
  }
  for (const page of pages) {
    const leaves = page.entries.map(({ index, leaf }) => ({ index, hash: hashLeaf(leaf) }));
    if (page.head) leaves.push({ index: checkpoint.size - 1, hash: hashLeaf(head.indexLeaf) });
    expect(leaves.map(({ index }) => index)).toEqual(page.proof.leaves.map(({ index }) => index));
    expect(leaves.every(({ hash }, i) => equalBytes(hash, page.proof.leaves[i].hash))).toBe(true);
    if (leaves.length > 0) expect(verifyInclusion(leaves, checkpoint, page.proof.hashes)).toBe(true);
  }
  const index = decodeLeaf(head.indexLeaf) as IndexLeaf;
  const records = pages.flatMap((page) => page.records);
  const entries = pages.flatMap((page) => page.entries);
  const chain = records.reduce(extendChain, EMPTY_CHAIN);
  expect(verifyBucket(bucketOf(reference, index.bits), { chain, path: head.bucket.path }, index)).toBe(true);
  expect(entries.map((entry) => entry.index)).toEqual(
    records.filter((record) => equalBytes(record.reference, reference)).map((record) => record.index),
  );
  const receipts = entries.map(({ index, leaf }) => ({ index, ...(decodeLeaf(leaf) as ReceiptLeaf) }));
  return { checkpoint, pages, receipts };
}
