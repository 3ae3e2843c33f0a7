import { expect, test } from "vitest";
import { measureSizes } from "../bench/paper/sizes.ts";
import { toText, utf8 } from "../src/crypto/bytes.ts";
import { x25519KeyPair } from "../src/crypto/hpke.ts";
import { signingKey } from "../src/crypto/signing-key.ts";
import { parseToken, tokenReference } from "../src/identity/token.ts";
import { openEnvelope } from "../src/owner/open-envelope.ts";
import { decodeLeaf, type ReceiptLeaf } from "../src/tlog/leaf.ts";
import { servedLog } from "./support/logs.ts";
import { SERVICE, testDirectory, testNotary } from "./support/notaries.ts";
import { cast, gist, lying } from "./support/trails.ts";

// The four properties of the paper's §3.3. The benchmark fills in its Table 3 from these titles.

async function oneCall(log?: Awaited<ReturnType<typeof servedLog>>) {
  const served = log ?? (await servedLog());
  const scene = await testNotary({ log: served });
  const wire = scene.notary.wrap("wire-transfer", () => "sent");
  await wire({ euros: 5 }, { token: scene.token });
  await scene.notary.flush(30_000);
  return { ...scene, served, wire, reference: tokenReference(scene.token) };
}

test("P1: only the service's key makes a receipt, so an agent that holds the token cannot forge one", async () => {
  const { served, keys, reference, report } = await oneCall();
  const route = {
    service: SERVICE,
    key: signingKey(keys.service.kid),
    tokenReference: reference,
    ownerKey: keys.owner.publicKey,
  };
  await served.api.append([await cast(served.url).receipt("forged", { route })]);
  expect(gist(await report())).toMatchObject({ actions: ["wire-transfer"], rejected: ["signature-invalid"] });
});

test("P2: the log holds only ciphertext, which the owner's key opens and no other", async () => {
  const { served, keys, registry, reference } = await oneCall();
  const { envelope } = decodeLeaf((await served.client.lookup({ reference })).entries[0].leaf) as ReceiptLeaf;
  expect(Buffer.from(envelope).includes("wire-transfer")).toBe(false);
  expect(await openEnvelope(envelope, { registry, ownerKeys: [keys.owner] })).toMatchObject({
    actionType: "wire-transfer",
  });
  await expect(openEnvelope(envelope, { registry, ownerKeys: [x25519KeyPair()] })).rejects.toMatchObject({
    code: "decryption-failed",
  });
});

test("P2: an agent cannot put another recipient's key in its token", async () => {
  const { wire, token } = await oneCall();
  const claims = {
    ...parseToken(token).claims,
    owner_hpke_pk: toText(x25519KeyPair().publicKey, "base64url"),
  };
  const swapped = token
    .split(".")
    .with(1, toText(utf8(JSON.stringify(claims)), "base64url"))
    .join(".");
  await expect(wire({ euros: 5 }, { token: swapped })).rejects.toMatchObject({
    code: "token-signature-invalid",
  });
});

test("P3: a receipt counts only in a tree that a quorum of witnesses has cosigned", async () => {
  let keptLines = Number.POSITIVE_INFINITY;
  const strip = lying(({ head, ...page }) => ({
    ...page,
    head: head && {
      ...head,
      checkpoint: head.checkpoint
        .split(/(?<=\n)/)
        .slice(0, keptLines)
        .join(""),
    },
  }));
  const { report } = await oneCall({ ...(await servedLog({ wrap: strip })), connect: undefined as never });
  expect(gist(await report())).toMatchObject({ verdict: "verified", actions: ["wire-transfer"] });
  keptLines = 6;
  expect(gist(await report())).toMatchObject({ actions: [], findings: ["quorum-missing"] });
});

test("P4: the owner finds the trail from the token and the log, with the service gone, and another owner reads none of it", async () => {
  const { notary, report, served, token, registry } = await oneCall();
  await notary.close();
  expect(gist(await report())).toMatchObject({
    verdict: "verified",
    actions: ["wire-transfer"],
    completeness: "proven",
  });
  const stranger = await testDirectory(served);
  await stranger.writeRegistry(registry);
  expect(gist(await stranger.report([token]))).toMatchObject({
    actions: [],
    rejected: ["decryption-failed"],
  });
});

test("the paper's receipt has the sizes of its Table 1", async () => {
  expect((await measureSizes()).plain).toMatchObject({ body: 234, header: 112, payload: 282, envelope: 467 });
});
