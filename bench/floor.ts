import sodium from "sodium-native";
import { percentile, timeEach } from "./statistics.ts";

/** The median time of the curve operations alone, below which no receipt can be made or verified. */
export async function measureFloor(count: number): Promise<{ createMs: number; verifyMs: number }> {
  const bytes = (length: number): Buffer => Buffer.alloc(length, 7);
  const [publicKey, secretKey, signature, message] = [bytes(32), bytes(64), bytes(64), bytes(410)];
  const [scalar, point, shared] = [bytes(32), bytes(32), bytes(32)];
  sodium.crypto_sign_seed_keypair(publicKey, secretKey, scalar);
  const create = await timeEach(count, () => {
    sodium.crypto_scalarmult_base(point, scalar);
    sodium.crypto_scalarmult(shared, scalar, point);
    sodium.crypto_sign_detached(signature, message, secretKey);
  });
  const verify = await timeEach(count, () => {
    if (!sodium.crypto_sign_verify_detached(signature, message, publicKey))
      throw new Error("a bad signature");
    sodium.crypto_scalarmult(shared, scalar, point);
  });
  return { createMs: percentile(create, 50), verifyMs: percentile(verify, 50) };
}
