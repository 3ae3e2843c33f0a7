import { createReadStream } from "node:fs";
import { toHex } from "../../crypto/bytes.ts";
import { messageOf } from "../../error.ts";
import { ConariumError } from "../failure.ts";
import { HASHES, type ProofHash, SHA256 } from "./operations.ts";

/** The digest of a file of any length, as the hash's name, a colon and hex. */
export async function hashFile(file: string, hashTag = SHA256): Promise<string> {
  const { name, create } = HASHES.get(hashTag) as ProofHash;
  const hash = create();
  try {
    for await (const chunk of createReadStream(file)) hash.update(chunk);
  } catch (thrown) {
    throw new ConariumError("cannot-begin", `cannot read ${file}: ${messageOf(thrown)}`);
  }
  return `${name}:${toHex(hash.digest())}`;
}
