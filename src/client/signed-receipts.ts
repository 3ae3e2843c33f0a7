import { toHex } from "../crypto/bytes.ts";
import { expected } from "../error.ts";
import { isSignedBy, parseEnvelope } from "../receipt/envelope.ts";
import type { ReplayedReceipt } from "../tlog/replay.ts";

export interface SignedReceipt {
  index: number;
  /** RFC 3339. */
  integratedTime: string;
  tokenReference: string;
  /** The name under which the key signed it. */
  kid: string;
}

/**
 * Describes the receipt if the key signed it. The signature alone decides: anyone can
 * put a service's `kid` on a forgery, and a thief may use its key under another.
 */
export function ifSignedBy(
  receipt: ReplayedReceipt,
  publicKey: Uint8Array,
): SignedReceipt | "unreadable" | undefined {
  try {
    const envelope = parseEnvelope(receipt.envelope);
    if (!isSignedBy(envelope, publicKey)) return undefined;
    return {
      index: receipt.index,
      integratedTime: new Date(receipt.time).toISOString(),
      tokenReference: toHex(receipt.reference),
      kid: new TextDecoder().decode(envelope.header.kid),
    };
  } catch (thrown) {
    expected(thrown);
    return "unreadable";
  }
}
