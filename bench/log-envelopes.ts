import { randomFillSync } from "node:crypto";
import { splitBytes, utf8 } from "../src/crypto/bytes.ts";
import { randomBytes } from "../src/crypto/primitives.ts";
import type { SigningKey } from "../src/crypto/signing-key.ts";
import { signEnvelope } from "../src/receipt/envelope.ts";
import { encodeHeader } from "../src/receipt/header.ts";
import { LOG_URL } from "./log-processes.ts";

export const ENVELOPE_BYTES = 467;
export const BATCH = 2000;

/** Each envelope has a reference of its own, which makes the most work for the index. */
export function signedBatches(key: SigningKey, count: number): Uint8Array[] {
  const make = envelopeMaker(key);
  const batch = (): Uint8Array => Buffer.concat(Array.from({ length: BATCH }, () => make(randomBytes(32))));
  return Array.from({ length: count }, batch);
}

/** For an open log, and far quicker to make: copies of one envelope under other references, the given ones first. */
export function unsignedBatch(key: SigningKey, references: readonly Uint8Array[] = []): Uint8Array {
  const mark = randomBytes(32);
  const model = Buffer.from(envelopeMaker(key)(mark));
  const at = model.indexOf(mark);
  const batch = Buffer.alloc(BATCH * ENVELOPE_BYTES, model);
  const random = randomFillSync(Buffer.alloc(BATCH * 32));
  for (let i = 0; i < BATCH; i++)
    batch.set(references[i] ?? random.subarray(i * 32, (i + 1) * 32), i * ENVELOPE_BYTES + at);
  return batch;
}

export function envelopesOf(batch: Uint8Array): Uint8Array[] {
  return splitBytes(batch, ENVELOPE_BYTES) as Uint8Array[];
}

function envelopeMaker(key: SigningKey): (tokenReference: Uint8Array) => Uint8Array {
  const make = (tokenReference: Uint8Array, payload: Uint8Array): Uint8Array =>
    signEnvelope(encodeHeader({ kid: utf8(key.kid), tokenReference, logUrl: LOG_URL }), payload, key);
  const payload = randomBytes(ENVELOPE_BYTES - (make(randomBytes(32), randomBytes(256)).length - 256));
  return (tokenReference) => make(tokenReference, payload);
}
