// One run of the paper's §7.1, in a process of its own. Prints a `ReceiptsRun` for the N that it is given
// or, with `warm` after it, the time a receipt of an owner whose worker threads have warmed up.
import { createTestLog } from "../log-server/testing.ts";
import type { LookupPage } from "../src/client/log-api.ts";
import { publish } from "../src/client/publish.ts";
import { toText } from "../src/crypto/bytes.ts";
import { x25519KeyPair } from "../src/crypto/hpke.ts";
import { randomBytes } from "../src/crypto/primitives.ts";
import { signingKey } from "../src/crypto/signing-key.ts";
import { EMPTY_REGISTRY, withKey } from "../src/identity/registry.ts";
import { issueToken, tokenReference } from "../src/identity/token.ts";
import { createTokenVerifier } from "../src/identity/token-verifier.ts";
import { packLeaves } from "../src/owner/batch.ts";
import { checkRevocation } from "../src/owner/check-receipt.ts";
import { inspect } from "../src/owner/inspect.ts";
import { type Owner, openOwner } from "../src/owner/owner.ts";
import { FIELD } from "../src/receipt/own-fields.ts";
import { createAuthorizer } from "../src/service/authorize.ts";
import { contentsOf, draftOf } from "../src/service/draft.ts";
import { hashLeaf, verifyInclusion } from "../src/tlog/merkle.ts";
import { parsePolicy, type TrustedLog } from "../src/tlog/policy.ts";
import { verifyWitnessedCheckpoint } from "../src/tlog/witnessed.ts";
import { measureFloor } from "./floor.ts";
import { type Latency, latencyOf, percentile, timeEach } from "./statistics.ts";

const WARM_UP = 500;
const COLD_SAMPLES = 100;
const TRAILS = { warmUp: 15, timed: 10 };
const SERVICE = "github.com/mcp/v1";

export interface ReceiptsRun {
  create: Latency;
  createWithNewToken: Latency;
  /** The log, its witnesses and the check of the proof, for all N receipts as one batch. */
  publish: { perReceiptMs: number };
  /** The protocol's checks of one entry: its inclusion proof, the registry, the signature, HPKE and the body. */
  verifyOne: Latency;
  /** `reconstruct` for a token with one receipt: also the log's own lookup, the proof of completeness and the report. */
  reconstructOne: Latency;
  /** The same from nothing: a new owner, whose policy has verified no checkpoint yet. */
  reconstructCold: Latency;
  /** The bare libsodium calls. */
  floor: { createMs: number; verifyMs: number };
  verifyBatch: { perReceiptMs: number };
}

const log = await createTestLog({ url: "https://rekor.example.com/api" });
const [key, issuerKey, ownerKey] = [
  signingKey("github-mcp-v1-2026-q2"),
  signingKey("issuer"),
  x25519KeyPair(),
];
const authorize = createAuthorizer({
  service: SERVICE,
  key: () => key,
  logs: [log.url],
  audiences: [SERVICE],
  verifyToken: await createTokenVerifier(
    [{ keys: { kty: "OKP", crv: "Ed25519", x: toText(issuerKey.publicKey, "base64url") } }],
    fail,
  ),
});
const trust = { registry: withKey(EMPTY_REGISTRY, SERVICE, key), ownerKeys: [ownerKey] };
const trusted = log.policy.logs[0] as TrustedLog;
const ownerOptions = {
  ownerKey: [ownerKey],
  registry: trust.registry,
  connect: log.connect,
  ownerStore: false,
} as const;
const owner = await openOwner({ ...ownerOptions, policy: log.policy });
const stream = randomBytes(8);

function fail(problem: unknown): never {
  throw problem;
}

function newToken(): string {
  return issueToken({ issuerKey, ownerKey: ownerKey.publicKey, logs: [log.url] });
}

/** What a notary does for a receipt, short of its outbox. */
async function create(token: string, seq: number): Promise<Uint8Array> {
  const { recipient = fail("the token was refused") } = await authorize(token);
  const { draft } = draftOf({
    token,
    actionType: "tools/call",
    input: { tool: "search", query: `query ${seq}` },
  });
  const { action, fields } = contentsOf(draft, { status: "success", output: { ok: true, seq } }, fail);
  const [sealed = fail("no log")] = await recipient.seal(action, {
    ...fields,
    [FIELD.stream]: stream,
    [FIELD.seq]: seq,
  });
  return sealed.envelope;
}

async function createAndPublish(
  tokens: readonly string[],
  numbered: (i: number) => number,
): Promise<{ samples: number[]; publishMs: number }> {
  const envelopes: Uint8Array[] = [];
  const samples = await timeEach(tokens.length, async (i) =>
    envelopes.push(await create(tokens[i] as string, numbered(i))),
  );
  const start = performance.now();
  const results = await publish(log.api, trusted, envelopes);
  const publishMs = performance.now() - start;
  if (!results.every((result) => "index" in result)) fail("the log did not take every receipt");
  return { samples, publishMs };
}

async function reconstruct(by: Owner, token: string, count: number): Promise<void> {
  const { verdict, events, logs } = await by.reconstruct({ tokens: [token] });
  if (verdict !== "verified" || events.length !== count || logs[0]?.completeness !== "proven")
    fail("the trail did not verify");
}

async function verifyEach(tokens: readonly string[]): Promise<number[]> {
  const pages = await Promise.all(
    tokens.map((token) => log.api.lookup({ reference: tokenReference(token) })),
  );
  return timeEach(tokens.length, async (i) => {
    const { head = fail("no checkpoint"), entries, proof } = pages[i] as LookupPage;
    const { index, leaf } = entries[0] ?? fail("no entry");
    const checkpoint = verifyWitnessedCheckpoint(head.checkpoint, trusted);
    const included = verifyInclusion(
      [{ index, hash: hashLeaf(leaf) }, ...proof.leaves.slice(1)],
      checkpoint,
      proof.hashes,
    );
    const job = {
      log: log.url,
      batch: packLeaves([{ index, leaf }]),
      reference: tokenReference(tokens[i] as string),
    };
    const [{ placed, attestation } = fail("no verdict")] = await inspect(job, trust);
    if (!included || !placed || !attestation || checkRevocation(placed, trust.registry))
      fail("it did not verify");
  });
}

async function run(count: number): Promise<ReceiptsRun> {
  const token = newToken();
  const { samples, publishMs } = await createAndPublish(Array(count).fill(token), (i) => i + 1);
  // Each of these has one receipt, so that no sample verifies what an earlier one did.
  const tokens = Array.from({ length: count }, newToken);
  const fresh = await createAndPublish(tokens, () => 1);
  const verifyOne = await verifyEach(tokens);
  const reconstructOne = await timeEach(count, (i) => reconstruct(owner, tokens[i] as string, 1));
  const [batchMs = 0] = await timeEach(1, () => reconstruct(owner, token, count));
  const cold = await timeEach(Math.min(count, COLD_SAMPLES), async (i) =>
    reconstruct(
      await openOwner({ ...ownerOptions, policy: parsePolicy(log.policyText) }),
      tokens[i] as string,
      1,
    ),
  );
  return {
    create: latencyOf(samples),
    createWithNewToken: latencyOf(fresh.samples),
    publish: { perReceiptMs: publishMs / count },
    verifyOne: latencyOf(verifyOne),
    reconstructOne: latencyOf(reconstructOne),
    reconstructCold: latencyOf(cold),
    verifyBatch: { perReceiptMs: batchMs / count },
    floor: await measureFloor(count),
  };
}

/** Each trail is read once. */
async function runWarm(count: number): Promise<number> {
  const tokens = Array.from({ length: TRAILS.warmUp + TRAILS.timed }, newToken);
  for (const token of tokens) await createAndPublish(Array(count).fill(token), (i) => i + 1);
  const samples = await timeEach(tokens.length, (i) => reconstruct(owner, tokens[i] as string, count));
  return percentile(samples.slice(TRAILS.warmUp), 50) / count;
}

const [count, mode] = process.argv.slice(2);
globalThis.gc?.();
await run(WARM_UP);
console.log(JSON.stringify(await (mode === "warm" ? runWarm : run)(Number(count))));
await owner.close();
await log.close();
