import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { countCrowd } from "../src/client/crowd.ts";
import type { LogApi } from "../src/client/log-api.ts";
import { lookUp } from "../src/client/lookup.ts";
import { lookUpPrefix } from "../src/client/prefix-lookup.ts";
import { crowdReplyJson, decodeReply, lookupPageJson, prefixPageJson } from "../src/client/wire.ts";
import { utf8 } from "../src/crypto/bytes.ts";
import { x25519KeyPair } from "../src/crypto/hpke.ts";
import { expected as expectedError } from "../src/error.ts";
import { heartbeatsClaim } from "../src/identity/heartbeat-claim.ts";
import { mergeRegistries, resolveSigner, verifyRegistry } from "../src/identity/registry.ts";
import { logsClaim, ownerKeyClaim, parseToken, tokenReferences } from "../src/identity/token.ts";
import { createTokenVerifier } from "../src/identity/token-verifier.ts";
import { attestationOf } from "../src/owner/check-receipt.ts";
import { diverge } from "../src/owner/divergence/diverge.ts";
import { parseTraces } from "../src/owner/divergence/traces.ts";
import { heartbeatOf } from "../src/owner/heartbeats.ts";
import { silencesOf } from "../src/owner/silences.ts";
import { canonicalJson, hashAction } from "../src/receipt/action-hash.ts";
import { agentIdentifier } from "../src/receipt/body.ts";
import { parseEnvelope } from "../src/receipt/envelope.ts";
import { isCanonicalLogUrl } from "../src/receipt/log-url.ts";
import { unseal } from "../src/receipt/seal.ts";
import { verifyFork } from "../src/tlog/fork.ts";
import { IndexTree } from "../src/tlog/index-tree.ts";
import { decodeLeaf } from "../src/tlog/leaf.ts";
import { hashLeaf, verifyInclusion } from "../src/tlog/merkle.ts";
import { parseVkey } from "../src/tlog/note-key.ts";
import { parsePolicy } from "../src/tlog/policy.ts";
import { quorumsIntersect } from "../src/tlog/quorum.ts";
import { bucketOf } from "../src/tlog/reference-index.ts";
import { verifyWitnessedCheckpoint } from "../src/tlog/witnessed.ts";
import { FILES } from "../test-vectors/generate/files.ts";
import { hex, unhex } from "./receipt/fixtures.ts";

const FOLDER = join(import.meta.dirname, "../test-vectors");
const read = (name: string) => readFileSync(join(FOLDER, name), "utf8");

/** A result as the vectors write it: bytes in hex, and maps as objects. */
function plain(result: unknown) {
  function replace(this: Record<string, unknown>, key: string) {
    const value = this[key];
    return value instanceof Uint8Array
      ? hex(value)
      : value instanceof Map
        ? Object.fromEntries(value)
        : value;
  }
  return JSON.parse(JSON.stringify(result, replace));
}

async function openReceipt({ envelope: given, signers, ownerPrivateKey }) {
  const envelope = parseEnvelope(unhex(given));
  const { kid, tokenReference, logUrl } = envelope.header;
  const { service, publicKey } = resolveSigner(
    { signers: new Map(Object.entries(signers)), revoked: new Map() },
    hex(kid),
  );
  const { bytes, fields, ...action } = await unseal(envelope, { service, publicKey: unhex(publicKey) }, [
    x25519KeyPair(unhex(ownerPrivateKey)),
  ]);
  return { tokenReference, logUrl, ...action, fieldsOf: [...fields.keys()], body: bytes };
}

const OPERATIONS = {
  "receipts-valid": openReceipt,
  "receipts-invalid": openReceipt,
  recipients: async ({ privateKey, ...given }) => ({
    body: (await openReceipt({ ...given, ownerPrivateKey: privateKey })).body,
  }),
  async tokens({ token, issuerKeys }) {
    const { claims, reference } = await (await createTokenVerifier([{ keys: issuerKeys }]))(token);
    return {
      references: tokenReferences(parseToken(token)),
      agentIdentifier: agentIdentifier(reference),
      ownerKey: ownerKeyClaim(claims),
      logs: logsClaim(claims),
    };
  },
  registries: ({ registries, roots }) =>
    mergeRegistries(
      registries.map(({ text, signature }) =>
        verifyRegistry({ bytes: utf8(text), signature }, roots.map(unhex)),
      ),
    ),
  "action-hashes": ({ json, bytes }) =>
    json
      ? { canonical: canonicalJson(JSON.parse(json)), hash: hashAction(JSON.parse(json)) }
      : { hash: hashAction(unhex(bytes)) },
  "log-urls": ({ url }) => ({ canonical: isCanonicalLogUrl(url) }),
  leaves: ({ leaf }) => ({ ...decodeLeaf(unhex(leaf)), hash: hashLeaf(unhex(leaf)) }),
  indexes({ bits, records, reference: asked }) {
    const tree = new IndexTree(bits);
    for (const { reference, index } of records) tree.add({ reference: unhex(reference), index });
    const bucket = bucketOf(unhex(asked), bits);
    return { root: tree.root(), bucket, ...tree.prove(bucket) };
  },
  "inclusion-proofs"({ leaves, size, root, proof }) {
    const hashes = leaves.map(({ index, hash }) => ({ index, hash: unhex(hash) }));
    return { valid: verifyInclusion(hashes, { size, root: unhex(root) }, proof.map(unhex)) };
  },
  checkpoints({ note, policy }) {
    const [log] = parsePolicy(policy).logs;
    const { size, root, cosigners, asOf, witnessedAt, audited } = verifyWitnessedCheckpoint(note, log);
    return {
      size,
      root,
      cosigners,
      asOf,
      witnessedAt,
      audited,
      quorumsIntersect: quorumsIntersect(log.quorum),
    };
  },
  async lookups({ policy, reference, replies }) {
    const api = { lookup: replying(lookupPageJson, replies) } as unknown as LogApi;
    return outcomeOf(await lookUp(api, parsePolicy(policy).logs[0], unhex(reference)));
  },
  async "private-lookups"({ policy, prefix, replies }) {
    const api = { lookupPrefix: replying(prefixPageJson, replies) } as unknown as LogApi;
    return outcomeOf(await lookUpPrefix(api, parsePolicy(policy).logs[0], prefix));
  },
  async "private-crowds"({ policy, prefix, reply }) {
    const api = { crowd: replying(crowdReplyJson, [reply]) } as unknown as LogApi;
    const { halves } = await countCrowd(api, parsePolicy(policy).logs[0], { prefix, among: 2 });
    return { halves };
  },
  "heartbeat-claims": ({ claims }) => heartbeatsClaim(claims),
  async "heartbeat-receipts"({ envelope, ownerPrivateKey, service, publicKey }) {
    const parsed = parseEnvelope(unhex(envelope));
    const signer = { service, publicKey: unhex(publicKey) };
    const body = await unseal(parsed, signer, [x25519KeyPair(unhex(ownerPrivateKey))]);
    return { heartbeat: heartbeatOf(attestationOf(parsed, service, body)) ?? null };
  },
  "heartbeat-silences"({ schedule, beats, asOf }) {
    const watch = { service: "anchor", tokenReference: "", schedule, isNamed: true, beats };
    const silences = silencesOf(watch, asOf).map(({ code, silence: { from, until, open } }) => ({
      code,
      from: Date.parse(from),
      until: Date.parse(until),
      open,
    }));
    return { silences };
  },
  divergence({ report, traces, options }) {
    const found = diverge(report, parseTraces({ ...traces }), options);
    const calls = (["hidden", "claimed", "altered", "cannotTell", "agreed"] as const).flatMap((kind) =>
      found[kind].map(({ span, receipt, pairedBy, differs, reason }) => {
        return { kind, span: span?.spanId, entry: receipt?.index, pairedBy, differs, reason };
      }),
    );
    return { calls };
  },
  forks({ fork, logKey }) {
    const { smaller, larger } = verifyFork(fork, parseVkey(logKey));
    return { sizes: [smaller.size, larger.size] };
  },
};

function replying(schema, replies: object[]) {
  const answers = replies.values();
  return async () => decodeReply(schema, utf8(JSON.stringify(answers.next().value)), "the log");
}

async function outcomeOf({ pages, faults }) {
  const entries = { included: [] as number[], unproven: [] as number[] };
  for await (const page of pages)
    for (const { index, included } of page) entries[included ? "included" : "unproven"].push(index);
  return { ...entries, faults: [...faults.keys()] };
}

test("the committed vectors are exactly what `npm run vectors` writes", () => {
  const names = readdirSync(FOLDER).filter((name) => name.endsWith(".json"));
  expect(names.sort()).toEqual(Object.keys(FILES).sort());
  expect(names.filter((name) => read(name) !== FILES[name])).toEqual([]);
});

for (const suite of JSON.parse(read("manifest.json")).suites) {
  describe(suite.name, () => {
    const { common, cases } = JSON.parse(read(suite.file));

    test("has as many differently named cases as the manifest says", () => {
      expect(new Set(cases.map(({ name }) => name)).size).toBe(suite.cases);
    });

    for (const { name, input, expected } of cases) {
      test(`${name}: ${expected.error ?? "gives the stated result"}`, async () => {
        const run = async () => OPERATIONS[suite.name]({ ...common, ...input });
        expect(await run().then(plain, (thrown) => ({ error: expectedError(thrown).code }))).toEqual(
          expected,
        );
      });
    }
  });
}
