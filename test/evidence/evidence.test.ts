import { createHash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { toText } from "../../src/crypto/bytes.ts";
import { x25519KeyPair } from "../../src/crypto/hpke.ts";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { SelloError } from "../../src/error.ts";
import { EMPTY_REGISTRY, kidHex, withKey } from "../../src/identity/registry.ts";
import { MAX_EVIDENCE_BYTES, MAX_EVIDENCE_RECEIPTS } from "../../src/limits.ts";
import { type Evidence, encodeEvidence, parseEvidence, tlogProof } from "../../src/owner/evidence/format.ts";
import type { EvidenceReport } from "../../src/owner/evidence/verify.ts";
import { parseEnvelope, signEnvelope } from "../../src/receipt/envelope.ts";
import { handmadeLog, logKeys } from "../support/handmade-log.ts";
import { withRevocation } from "../support/registries.ts";
import { SHOP } from "../support/trails.ts";
import { MINUTE, scene } from "./scene.ts";

const endings = ({ receipts }: EvidenceReport) =>
  receipts.map(({ verdict, checks }) => [verdict, checks.at(-1)?.name, checks.at(-1)?.code].join(" ").trim());

function edited(file: Uint8Array, edit: (evidence: Evidence) => unknown) {
  const evidence = parseEvidence(file);
  edit(evidence);
  return encodeEvidence(evidence);
}

describe("evidence", () => {
  test("shows the chosen receipts, each with all of its checks", async () => {
    const { make, verify } = await scene();
    const report = await verify(await make([4, 2, 2]));
    expect(report.verdict).toBe("verified");
    expect(report.receipts.map(({ receipt }) => receipt?.actionType)).toEqual([
      "payments.refund",
      "orders.cancel",
    ]);
    expect(report.receipts[0].checks.map(({ name }) => name).join()).toBe(
      "witnessed,included,registered,unrevoked,signed,opened",
    );
  });

  test("holds no owner key, token or plaintext", async () => {
    const { make, who } = await scene();
    const file = await make([2]);
    const [{ leaf, secret }] = parseEvidence(file).receipts;
    const all = Buffer.concat([file, leaf, secret]);
    const keys = [who.owner.privateKey, who.owner.publicKey];
    const spelt = keys.flatMap((key) =>
      (["hex", "base64", "base64url"] as const).map((as) => toText(key, as)),
    );
    for (const hidden of [...keys, ...spelt, who.token.split(".")[2], "payments.refund"])
      expect(all.includes(Buffer.from(hidden))).toBe(false);
  });

  test("fails when any one byte is changed, white space included", async () => {
    const { make, verify } = await scene();
    // The newest receipt has one checkpoint, with just its quorum, so that no byte is spare.
    const file = await make([4]);
    const survivors: number[] = [];
    for (const [at, byte] of file.entries()) {
      const outcome = await verify(file.with(at, byte ^ 1)).catch((thrown) => thrown);
      if (outcome instanceof Error) expect(outcome).toBeInstanceOf(SelloError);
      else if (outcome.verdict === "verified") survivors.push(at);
    }
    expect(survivors).toEqual([]);
  });

  test("fails when a hash of either proof is wrong", async () => {
    const { make, verify } = await scene();
    const file = await make([2]);
    for (const proof of ["earliest", "latest"] as const) {
      const changed = edited(file, ({ receipts }) => receipts[0][proof]?.hashes[0].reverse());
      expect(endings(await verify(changed))).toEqual(["found included inclusion-invalid"]);
    }
  });

  test("has secrets that open no other receipt, even of the same token", async () => {
    const { make, verify } = await scene();
    const file = edited(await make([0, 2, 4]), ({ receipts }) => {
      for (const receipt of receipts) receipt.secret = receipts[0].secret;
    });
    const failure = "found opened decryption-failed";
    expect(endings(await verify(file))).toEqual(["verified opened", failure, failure]);
  });

  test("is not made of an entry that copies another's encapsulated key to be given its secret", async () => {
    const { make, log, who } = await scene();
    const { headerBytes, payload } = parseEnvelope(log.leaves[0].subarray(9));
    const index = log.add(signEnvelope(headerBytes, payload.slice().fill(7, 32), who.key), who.reference);
    log.commit();
    await expect(make([index])).rejects.toMatchObject({ code: "decryption-failed" });
  });

  test("is made with an old owner key after a rotation", async () => {
    const { make, verify, who } = await scene();
    expect((await verify(await make([0], { ownerKey: [x25519KeyPair(), who.owner] }))).verdict).toBe(
      "verified",
    );
  });

  test.each([
    [[], "usage"],
    [[1], "leaf-malformed"],
    [[6], "entry-missing"],
    [Array.from({ length: MAX_EVIDENCE_RECEIPTS + 1 }, (_, i) => i), "evidence-too-large"],
  ])("is refused for entries that cannot be shown (%#)", async (indexes, code) => {
    await expect((await scene()).make(indexes)).rejects.toMatchObject({ code });
  });

  test("is not written from a log's damaged tiles", async () => {
    const { make, log } = await scene();
    const policy = await log.serve((api) => ({
      ...api,
      tile: async (tile) =>
        tile.level === "entries" ? api.tile(tile) : (await api.tile(tile))?.toReversed(),
    }));
    await expect(make([2], { policy })).rejects.toMatchObject({ code: "inclusion-invalid" });
  });

  test("spans entry bundles", async () => {
    const { make, verify, log, who } = await scene();
    const envelope = await who.receipt("bulk");
    for (let i = 0; i < 300; i++) log.add(envelope, who.reference);
    log.commit();
    expect(endings(await verify(await make([0, 255, 256, 305])))).toEqual(Array(4).fill("verified opened"));
  });

  test("exports a .tlog-proof that a reader of the C2SP format accepts", async () => {
    const { make, log } = await scene();
    const evidence = parseEvidence(await make([2]));
    const text = tlogProof(evidence.receipts[0], evidence);
    const [, extra, index, path, note] =
      /^c2sp\.org\/tlog-proof@v1\nextra (\S+)\nindex (\d+)\n((?:\S+\n)*)\n(.*)$/s.exec(text) ?? [];
    expect(note).toBe(await log.api.checkpointCovering(2));
    const hash = (prefix: number, ...parts: Buffer[]) =>
      createHash("sha256")
        .update(Buffer.concat([Buffer.of(prefix), ...parts]))
        .digest();
    const [, size, root] = note.split("\n");
    let [node, f, s] = [hash(0, Buffer.from(extra, "base64")), Number(index), Number(size) - 1];
    for (const sibling of path
      .trim()
      .split("\n")
      .map((line) => Buffer.from(line, "base64"))) {
      const isLeft = f % 2 === 1 || f === s;
      node = isLeft ? hash(1, sibling, node) : hash(1, node, sibling);
      while (isLeft && f % 2 === 0 && f > 0) [f, s] = [f >> 1, s >> 1];
      [f, s] = [f >> 1, s >> 1];
    }
    expect([s, node.toString("base64")]).toEqual([0, root]);
  });
});

describe("a verifier", () => {
  test("trusts only its own registry and policy", async () => {
    const { make, verify, log } = await scene();
    const file = await make([2]);
    const strangers = handmadeLog({ ...log.keys, witnesses: logKeys().witnesses });
    const cases = [
      [{ registry: EMPTY_REGISTRY }, "found registered kid-unknown"],
      [{ registry: withKey(EMPTY_REGISTRY, SHOP, signingKey("shop-1")) }, "found signed signature-invalid"],
      [{ policy: await handmadeLog().serve() }, "found witnessed checkpoint-unsigned"],
      [{ policy: await strangers.serve() }, "unchecked witnessed quorum-missing"],
      [
        { policy: await handmadeLog(logKeys("https://other.test/api")).serve() },
        "unchecked witnessed log-untrusted",
      ],
    ] as const;
    for (const [trust, ending] of cases) expect(endings(await verify(file, trust))).toEqual([ending]);
  });

  test("keeps what was witnessed before a later revocation, and no more", async () => {
    const { make, verify, who, now } = await scene();
    const file = await make([0, 2, 4]);
    const registry = withRevocation(who.registry, kidHex("shop-1"), now - 25 * MINUTE);
    const revoked = "found unrevoked key-revoked";
    expect(endings(await verify(file, { registry }))).toEqual(["verified opened", revoked, revoked]);
    const stripped = edited(file, ({ receipts }) => delete receipts[0].earliest);
    expect(endings(await verify(stripped, { registry }))[0]).toBe("unchecked unrevoked revocation-unchecked");
  });

  test("rejects a receipt that the log backdated to before a revocation", async () => {
    const { make, verify, log, who, now } = await scene();
    const index = log.add(await who.receipt("forged"), who.reference, now - 60 * MINUTE);
    log.commit();
    const registry = withRevocation(who.registry, kidHex("shop-1"), now - 25 * MINUTE);
    expect(endings(await verify(await make([index]), { registry }))).toEqual([
      "found unrevoked revocation-backdated",
    ]);
  });

  test("needs its quorum on only one of a receipt's checkpoints", async () => {
    const { make, verify, log } = await scene();
    log.publish({ by: [0, 1, 2] });
    const policy = await log.serve(undefined, "quorum w3");
    expect((await verify(await make([0]), { policy })).verdict).toBe("verified");
  });

  test("reads a file that gained a byte order mark and Windows line endings", async () => {
    const { make, verify } = await scene();
    const text = `\ufeff${Buffer.from(await make([2]))
      .toString()
      .replaceAll("\n", "\r\n")}`;
    expect((await verify(Buffer.from(text))).verdict).toBe("verified");
  });

  test("refuses a file that is empty, repeats a receipt, brings keys, is of a later format or is too large", async () => {
    const { make, verify } = await scene();
    const json = JSON.parse(Buffer.from(await make([2])).toString());
    for (const [change, message] of [
      [{ receipts: [] }, /no receipt/],
      [{ receipts: [...json.receipts, ...json.receipts] }, /twice/],
      [{ checkpoints: [] }, /lacks a checkpoint/],
      [{ registry: {} }, /registry/],
      [{ format: "sello-evidence/2" }, /upgrade/],
      [{ receipts: Array(MAX_EVIDENCE_RECEIPTS + 1).fill(0) }, /at most/],
    ] as const) {
      await expect(verify(Buffer.from(JSON.stringify({ ...json, ...change })))).rejects.toThrow(message);
    }
    await expect(verify(new Uint8Array(MAX_EVIDENCE_BYTES + 1))).rejects.toThrow(/at most/);
  });
});
