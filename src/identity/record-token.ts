import { open } from "node:fs/promises";
import { dirname } from "node:path";
import { utf8 } from "../crypto/bytes.ts";
import { SelloError } from "../error.ts";
import { makePrivateFolder } from "../io/directory.ts";
import { syncFolder } from "../io/files.ts";
import { heartbeatsClaim } from "./heartbeat-claim.ts";
import { referencesOf } from "./references.ts";
import { bareToken, parseToken } from "./token.ts";

const NEWLINE = 0x0a;

/**
 * For an issuer: appends to a file what its owner needs to find a token's receipts, and never the
 * token. It is on disk when this resolves, so hand the token out only then. Processes may share the file.
 *
 * @example
 * await recordToken("alice.references", token, { agent: "billing" });
 */
export async function recordToken(
  path: string,
  token: string,
  { agent }: { agent?: string } = {},
): Promise<void> {
  const parsed = parseToken(bareToken(token));
  const lines = referencesOf(parsed, agent, heartbeatsClaim(parsed.claims)).map(
    (known) => `${JSON.stringify(known)}\n`,
  );
  await makePrivateFolder(dirname(path));
  const file = await open(path, "a+", 0o600);
  try {
    const { size } = await file.stat();
    const { buffer: last } = await file.read(Uint8Array.of(NEWLINE), 0, 1, Math.max(0, size - 1));
    // An editor or a full disk may have left the last line open.
    const bytes = utf8((last[0] === NEWLINE ? "" : "\n") + lines.join(""));
    // One write in append mode, which the system does not interleave with another.
    const { bytesWritten } = await file.write(bytes);
    if (bytesWritten < bytes.length)
      throw new SelloError(
        "record-failed",
        `the disk took only part of the record in ${path}; free some space`,
      );
    await file.datasync();
    if (size === 0) await syncFolder(dirname(path));
  } finally {
    await file.close();
  }
}
