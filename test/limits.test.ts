import { generateKeyPairSync } from "node:crypto";
import { expect, test } from "vitest";
import { witnessApp } from "../log-server/witness/app.ts";
import { createWitness, memoryWitnessStore } from "../log-server/witness/witness.ts";
import { httpLog } from "../src/client/http-log.ts";
import { judgeProof } from "../src/conarium/anchor/judge.ts";
import { decodeNode, decodeProof } from "../src/conarium/anchor/proof-bytes.ts";
import { readSidecar } from "../src/conarium/anchor/sidecar.ts";
import { declareCoverage, verifyCoverage } from "../src/conarium/coverage.ts";
import { parseJson } from "../src/conarium/json.ts";
import { readReceipts } from "../src/conarium/receipt-files.ts";
import { readSnapshot } from "../src/conarium/reconcile/snapshot.ts";
import { x25519KeyPair } from "../src/crypto/hpke.ts";
import { signingKey } from "../src/crypto/signing-key.ts";
import { expected, SelloError } from "../src/error.ts";
import { parseTerms } from "../src/identity/heartbeat-claim.ts";
import { openIssuerKeys } from "../src/identity/issuer-keys.ts";
import { recipientsClaim } from "../src/identity/token.ts";
import { readDocuments } from "../src/owner/divergence/trace-file.ts";
import { parseTraces } from "../src/owner/divergence/traces.ts";
import { parseEvidence } from "../src/owner/evidence/format.ts";
import { addFields, NO_FIELDS } from "../src/service/author-fields.ts";
import { parseNote } from "../src/tlog/note.ts";
import { formatVkey, noteKey } from "../src/tlog/note-key.ts";
import { parsePolicy } from "../src/tlog/policy.ts";
import { formatCosignRequest, parseCosignRequest } from "../src/tlog/witness-protocol.ts";
import { testCanary } from "./canary/probing.ts";
import { displayed, fork, hex, inBlock, proofOf, sized, UNKNOWN_NOTARY } from "./conarium/anchor-servers.ts";
import { chainOf, key, pubkey, save, seal } from "./conarium/chains.ts";
import { serve } from "./io/serve.ts";
import { startProxy } from "./mcp/proxies.ts";
import { bearer, post, toolCall } from "./mcp/servers.ts";
import { servedLog } from "./support/logs.ts";
import { testNotary } from "./support/notaries.ts";

// Each limit is met exactly, and then passed by one. The numbers are written out as the docs state them,
// so that a changed constant fails here. Those of the envelope, action type, CBOR and hashed JSON nesting,
// token, registry, signature lines, leaf and number of heartbeats are beside their code, or in the vectors.

const KIB = 1024;
const MIB = 1024 * KIB;
const DIGEST = Buffer.alloc(32, 1);

function limit(what: string, most: number, refusal: RegExp, attempt: (amount: number) => unknown) {
  test(`${what}: ${most.toLocaleString("en")} is allowed, and one more is refused`, async () => {
    await attempt(most);
    const refused = await (async () => void (await attempt(most + 1)))().catch(expected);
    expect(refused ? `${refused.code}: ${refused.message}` : "accepted").toMatch(refusal);
  }, 180_000);
}

/** JSON, with spaces after it up to this many bytes. */
function padded(value: unknown, bytes: number) {
  const file = Buffer.alloc(bytes, " ");
  file.write(JSON.stringify(value));
  return file;
}

const many = <T>(length: number, make: (i: number) => T) => Array.from({ length }, (_, i) => make(i));
const nested = (depth: number) => "[".repeat(depth) + "]".repeat(depth);

limit("a token's recipients", 8, /token-recipients-invalid/, (count) =>
  recipientsClaim({
    sello_recipients: many(count, () => Buffer.from(x25519KeyPair().publicKey).toString("base64url")),
  }),
);

const terms = { anchors: ["shop.example"], interval: 86_400, from: 0, until: 3600 };
limit("a token's anchors", 8, /1 to 8/, (count) => parseTerms({ ...terms, anchors: many(count, String) }));
limit("seconds between heartbeats", 86_400, /"interval"/, (interval) => parseTerms({ ...terms, interval }));
limit("seconds of an anchored token", 90 * 86_400, /90 days/, (until) => parseTerms({ ...terms, until }));

limit("bytes of an issuer's JWKS", MIB, /issuer-unavailable.*1048576/, async (bytes) => {
  const keys = [generateKeyPairSync("ed25519").publicKey.export({ format: "jwk" })];
  const url = await serve((_, response) => response.end(padded({ keys }, bytes)));
  expect(await (await openIssuerKeys(url)).current()).toHaveLength(1);
});

function fields(value: unknown) {
  addFields(NO_FIELDS, { a: value } as never, (problem) => {
    throw problem;
  });
}
// A name and a value are each counted with five bytes for their head.
limit("bytes of an author's fields", 8 * KIB, /past 8192/, (bytes) => fields("x".repeat(bytes - 11)));
limit("nesting of an author's field", 16, /deeper than 16/, (depth) => fields(JSON.parse(nested(depth))));

for (const letter of ["x", "語"])
  limit(`bytes of a note written in ${letter}`, 256 * KIB, /note-malformed.*longer/, (bytes) => {
    const end = "\n\n— name AAAAAAA=\n";
    const room = bytes - Buffer.byteLength(end);
    const width = Buffer.byteLength(letter);
    return parseNote(letter.repeat(room / width) + "x".repeat(room % width) + end);
  });

limit("a policy's definitions", 1024, /over 1024 definitions/, (count) => {
  const witness = `witness g0 ${formatVkey(noteKey("witness", "witness", key.publicKey))}`;
  return parsePolicy(
    [witness, ...many(count - 1, (i) => `group g${i + 1} any g${i}`), "quorum g1"].join("\n"),
  );
});

limit("hashes in a request to a witness", 63, /request-malformed/, (count) =>
  parseCosignRequest(formatCosignRequest({ oldSize: 1, proof: many(count, () => DIGEST), note: "" })),
);

/** Makes an HTTP refusal the error that `limit` looks for. */
async function throwIf(status: number, response: Response) {
  const text = await response.text();
  if (response.status === status) throw new SelloError("refused", text);
}

limit("bytes of a request to a witness", 260 * KIB, /request-too-large/, async (bytes) => {
  const app = witnessApp(
    createWitness({ key: signingKey("witness"), logs: [], store: memoryWitnessStore() }),
  );
  await throwIf(413, await app.request("/add-checkpoint", { method: "POST", body: "x".repeat(bytes) }));
});

limit("envelopes in a batch", 4096, /batch-too-large/, async (count) => {
  const { results } = await (await servedLog()).client.append(many(count, () => Uint8Array.of(0)));
  expect(results).toHaveLength(count);
});

limit("bytes of a batch", 4 * MIB, /batch-too-large/, async (bytes) => {
  const item = Buffer.alloc(bytes, 0x5a);
  item.writeUInt32BE(bytes - 5, 1);
  const log = await servedLog();
  // Over HTTP, the refusal closes the connection under a client that is still sending.
  const { results } = await (bytes > 4 * MIB ? log.api : log.client).append([item]);
  expect(results).toMatchObject([{ code: "envelope-too-large" }]);
});

limit("the crowd that a log is asked for", 1000, /among must be from 1 to 1000/, async (among) =>
  throwIf(400, await fetch(`${(await servedLog()).endpoint}/private/crowd?prefix=0&among=${among}`)),
);

limit("bytes of a lookup's page", 16 * MIB, /reply-too-large/, async (bytes) => {
  const page = { records: "", entries: [], proof: { leaves: "", hashes: "" } };
  const endpoint = await serve((_, response) => response.end(padded(page, bytes)));
  return httpLog({ endpoint }).lookup({ reference: DIGEST });
});

function evidence(count: number) {
  const exhibit = {
    log: "",
    leaf: "",
    secret: DIGEST.toString("base64"),
    latest: { checkpoint: 0, hashes: "" },
  };
  const receipts = many(count, (index) => ({ ...exhibit, index }));
  return { format: "sello-evidence/1", checkpoints: [""], receipts };
}
limit("bytes of evidence", 64 * MIB, /evidence-too-large/, (bytes) =>
  parseEvidence(padded(evidence(1), bytes)),
);
limit("receipts in evidence", 10_000, /evidence-too-large/, (count) =>
  parseEvidence(Buffer.from(JSON.stringify(evidence(count)))),
);

limit("opening brackets in a trace's document", 8_000_000, /trace-too-large/, (count) =>
  readDocuments(save(`"${"[".repeat(count)}"`), () => {}),
);

limit("bytes of a trace's document", 256 * MIB, /trace-too-large/, (bytes) =>
  readDocuments(save(padded({}, bytes)), () => {}),
);

limit("spans in traces", 1_000_000, /trace-too-large/, (count) => {
  const spans = Array(count).fill({ traceId: "t", spanId: "s", startTimeUnixNano: "1800000000000000000" });
  return parseTraces({ file: { resourceSpans: [{ scopeSpans: [{ spans }] }] } });
});

limit("bytes of a message to the proxy", 4 * MIB, /4194304 bytes at most/, async (bytes) => {
  const { notary, token } = await testNotary();
  const upstream = await serve((request, response) =>
    request.resume().on("end", () => {
      response.setHeader("content-type", "application/json");
      response.end('{"jsonrpc":"2.0","id":1,"result":{"content":[]}}');
    }),
  );
  const { url } = await startProxy(notary, upstream);
  const response = await post(url, String(padded(toolCall(1, "a"), bytes)), { headers: bearer(token) });
  await throwIf(413, response);
  expect(response.status).toBe(200);
});

async function askCanary(body: string, refusal: number) {
  const { canary } = await testCanary();
  const response = await fetch(`${canary.url}/probe/canary`, { method: "POST", body });
  await throwIf(refusal, response);
  expect(response.status).toBe(200);
}
limit("bytes of a request to the canary", 4 * KIB, /body_too_large/, (bytes) =>
  askCanary(String(padded({}, bytes)), 413),
);
limit("seconds of a canary's session", 86_400, /30 to 86400/, (seconds) =>
  askCanary(JSON.stringify({ ttl_seconds: seconds }), 400),
);

limit("bytes of a Conarium receipt", MIB, /input-invalid.*1048576/, async (bytes) => {
  const read = [];
  for await (const { value } of readReceipts(save([{ a: "x".repeat(bytes - 8) }, {}]))) read.push(value);
  expect(read).toHaveLength(2);
});

limit("nesting of a Conarium receipt", 512, /deeper than 512/, (depth) => parseJson(nested(depth), "it"));

limit("bytes of a snapshot", 128 * MIB, /file-too-large/, (bytes) => {
  const snapshot = { v: "conarium-dbsnapshot/0.1", ts: "2027-01-01T00:00:00Z", role: "r", source: "s" };
  return readSnapshot(save(padded({ ...snapshot, entries: [] }, bytes)));
});

async function verifyDeclaration(file: Uint8Array | string) {
  const result = await verifyCoverage(save(file), { pubkey, allowGaps: true });
  if (result.ok === false) throw new SelloError("refused", result.message);
}

limit("bytes of a coverage declaration", 16 * MIB, /over the limit of 16777216/, async (bytes) =>
  verifyDeclaration(padded(await declareCoverage({ receipts: save(chainOf(1)), scope: ["a"], key }), bytes)),
);

limit("gaps in a coverage declaration", 100_000, /over 100000 missing/, async (gaps) => {
  const [first, second] = chainOf(2);
  const receipts = save([first, seal({ ...second, chain: { ...second.chain, seq: 2 + gaps } })]);
  await verifyDeclaration(JSON.stringify(await declareCoverage({ receipts, scope: ["a"], key }), null, 2));
});

limit("lines of a sidecar", 200_000, /sidecar's limits/, (lines) => readSidecar(save("\n".repeat(lines))));
limit("bytes of a sidecar", 128 * MIB, /file-too-large/, (bytes) => readSidecar(save(padded({}, bytes))));

limit("operations on a proof's path", 1024, /more than 1024/, (count) =>
  decodeProof(proofOf(DIGEST, Buffer.alloc(count, 8), inBlock(1))),
);

limit("operations and attestations in a proof", 4096, /more than 4096/, (count) =>
  decodeProof(proofOf(DIGEST, fork(...many(count, () => UNKNOWN_NOTARY)))),
);

limit("bytes of a proof", 256 * KIB, /over the limit of 262144/, (bytes) => {
  const notary = (length: number) => Buffer.concat([hex("000102030405060708"), sized(Buffer.alloc(length))]);
  const withLast = (length: number) => proofOf(DIGEST, fork(...many(32, () => notary(8000)), notary(length)));
  return decodeProof(withLast(1000 + bytes - withLast(1000).length));
});

limit("Bitcoin attestations in a proof", 16, /more than 16/, (count) =>
  judgeProof(decodeNode(fork(...many(count, inBlock)), DIGEST), async () => ({
    merkleRoot: displayed(DIGEST),
    time: 0,
  })),
);
