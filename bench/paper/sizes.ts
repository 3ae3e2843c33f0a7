import { logApp } from "../../log-server/app.ts";
import { createTestLog } from "../../log-server/testing.ts";
import { x25519KeyPair } from "../../src/crypto/hpke.ts";
import { randomBytes } from "../../src/crypto/primitives.ts";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { listen } from "../../src/io/listen.ts";
import { encodeBody, type Fields } from "../../src/receipt/body.ts";
import { parseEnvelope } from "../../src/receipt/envelope.ts";
import { FIELD } from "../../src/receipt/own-fields.ts";
import { createSealer } from "../../src/receipt/seal.ts";
import { wholeSeconds } from "../../src/receipt/timestamp.ts";
import type { PUBLISHED_SIZES } from "./published.ts";

export type Sizes = typeof PUBLISHED_SIZES;

/** How many receipts the log holds when the proof is measured. */
export const LOG_RECEIPTS = 1000;

/** The sizes of the paper's receipt, and of the same one as a notary makes it. */
export async function measureSizes(): Promise<{ plain: Sizes; numbered: Sizes }> {
  const numbering = { [FIELD.stream]: randomBytes(8), [FIELD.seq]: 1 };
  return {
    plain: await sizesOf(wholeSeconds(Date.now())),
    numbered: await sizesOf(wholeSeconds(Date.now()) + 1, numbering),
  };
}

async function sizesOf(timestamp: number, fields?: Fields): Promise<Sizes> {
  const [service, logUrl, hash] = ["github.com/mcp/v1", "https://rekor.example.com/api", randomBytes(32)];
  const key = signingKey("github-mcp-v1-2026-q2");
  const seal = createSealer({
    service,
    key,
    tokenReference: hash,
    ownerKey: x25519KeyPair().publicKey,
    logUrl,
  });
  const action = {
    actionType: "tools/call",
    status: "success",
    inputHash: hash,
    outputHash: hash,
    timestamp,
  } as const;
  const body = encodeBody(action, hash, fields && { service, fields });
  const envelopes = await Promise.all(Array.from({ length: LOG_RECEIPTS }, () => seal(body)));
  const { bytes, headerBytes, payload } = parseEnvelope(envelopes[0] as Uint8Array);

  const log = await createTestLog({ url: logUrl });
  await log.api.append(envelopes);
  const post = {
    method: "POST",
    headers: { "content-type": "application/cose" },
    body: new Uint8Array(bytes),
  };
  const server = await listen(logApp(log));
  const { proof } = await (await fetch(`${server.url}/api/entries`, post)).json();
  await server.close();
  await log.close();
  const proofBytes = Buffer.byteLength(JSON.stringify(proof));
  return {
    body: body.length,
    header: headerBytes.length,
    payload: payload.length,
    envelope: bytes.length,
    proof: proofBytes,
  };
}
