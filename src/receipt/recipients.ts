import type { Encapsulation, SharedSecret } from "../crypto/hpke.ts";
import { ENC_BYTES, type HpkeContext, hpkeOpen, hpkeSeal } from "../crypto/hpke.ts";
import type { KeyPair } from "../crypto/provider.ts";
import { encodeCbor } from "./cbor.ts";

// A receipt's shared secret, wrapped for a further recipient. docs/recipients.md is the specification.

/** The receipt that a wrapped secret belongs to. */
interface Binding {
  service: string;
  tokenReference: Uint8Array;
}

export async function wrapSecret(
  { enc, sharedSecret }: Encapsulation,
  recipient: Uint8Array,
  binding: Binding,
): Promise<Uint8Array> {
  return hpkeSeal(recipient, sharedSecret, contextOf(binding, enc));
}

/** Undefined if it was wrapped for another key, or for another receipt than the one with this payload. */
export async function unwrapSecret(
  wrapped: Uint8Array,
  recipient: KeyPair,
  binding: Binding,
  payload: Uint8Array,
): Promise<SharedSecret | undefined> {
  const secret = await hpkeOpen(recipient, wrapped, contextOf(binding, payload.subarray(0, ENC_BYTES)));
  return secret && { sharedSecret: new Uint8Array(secret) };
}

function contextOf({ service, tokenReference }: Binding, enc: Uint8Array): HpkeContext {
  return { info: encodeCbor(["sello-receipts/recipient/1", service, tokenReference]), aad: enc };
}
