import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { verifyChain } from "../../src/conarium/index.ts";
import { hashArgs, receiptHash } from "../../src/conarium/receipt.ts";
import { publicJson, publicPath } from "../support/public-data.ts";
import { chainOf, key, save, seal } from "./chains.ts";

const ROOT = "conarium/test-vectors";
const KEY = `${ROOT}/keys/vector-key.pub.pem`;

const receiptsIn = (path: string) =>
  readFileSync(path, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

test("each of the 13 receipt vectors gives its exit code", async (context) => {
  const { cases } = publicJson(context, `${ROOT}/manifest.json`);
  expect(cases).toHaveLength(13);
  for (const { name, exitCode, args } of cases) {
    const pubkey = args.length > 0 ? [publicPath(context, KEY)] : [];
    const { code } = await verifyChain(publicPath(context, `${ROOT}/${name}/receipts.jsonl`), { pubkey });
    expect(code, name).toBe(exitCode);
  }
});

test("the published receipt hashes are ours", (context) => {
  const { receipts } = publicJson(context, `${ROOT}/expected-hashes.json`);
  expect(receipts).toHaveLength(7);
  for (const { case: name, seq, hash } of receipts) {
    const all = receiptsIn(publicPath(context, `${ROOT}/${name}/receipts.jsonl`));
    expect(receiptHash(all.find(({ chain }) => chain.seq === seq)), name).toBe(hash);
  }
});

test("the published argument hashes are ours, and a string is hashed as it is", (context) => {
  const { cases } = publicJson(context, `${ROOT}/jcs/args/expected-args-hashes.json`);
  expect(cases).toHaveLength(8);
  for (const { file, kind, argsHash } of cases) {
    const text = readFileSync(publicPath(context, `${ROOT}/jcs/args/${file}`), "utf8");
    expect(hashArgs(kind === "json" ? JSON.parse(text) : text), file).toBe(argsHash);
  }
  expect(hashArgs(undefined)).toBe(hashArgs(null));
});

test("a published 0.1 receipt verifies", async (context) => {
  const folder = publicPath(context, "conarium/test/fixtures/ots");
  const result = await verifyChain(`${folder}/chain-pending.jsonl`, { pubkey: [`${folder}/pubkey.pem`] });
  expect(result).toMatchObject({ code: 0, count: 1, undeclaredModel: 0, anchored: 1, tailPinned: false });
});

test("an anchor pins the tail only if it is on the head", async (context) => {
  const folder = publicPath(context, "conarium/test/fixtures/ots");
  const [stamped] = receiptsIn(`${folder}/chain-pending.jsonl`);
  const { seq, hash } = stamped.chain;
  const ots = readFileSync(`${folder}/pending-matching.ots`, "base64");
  const row = { seq, hash, log: "opentimestamps", ots, state: "pending", submittedAt: stamped.ts };
  const options = { pubkey: [`${folder}/pubkey.pem`, key], anchors: save([row]), anchorCheck: true };
  expect(await verifyChain(save([stamped]), { ...options, strict: true })).toMatchObject({
    tailPinned: true,
    anchorSummary: "1/1 anchored, head anchored: yes",
  });
  const longer = save([stamped, seal({ ...chainOf(1)[0], chain: { seq: 2, prevHash: hash } })]);
  expect(await verifyChain(longer, options)).toMatchObject({ code: 0, tailPinned: false });
  expect((await verifyChain(longer, { ...options, strict: true })).code).toBe(11);
  expect((await verifyChain(longer, { ...options, requireHeadAnchor: true })).code).toBe(14);
});

test.for([
  [
    "001-single-receipt",
    `v id ts period request dataRefs policy policy.decision flags masking outcome actor actor.type actor.assurance
     chain chain.seq chain.prevHash chain.hash consentRef anchor model model.source client client.source`,
  ],
  [
    "010-disclosure-commitment",
    "disclosure disclosure.source disclosure.hash disclosure.bytes destination destination.source destination.value",
  ],
] as const)("%s without any one required field is 20", async ([name, paths], context) => {
  for (const path of paths.split(/\s+/)) {
    const [receipt] = receiptsIn(publicPath(context, `${ROOT}/${name}/receipts.jsonl`));
    const [outer = "", inner] = path.split(".");
    if (inner) delete receipt[outer][inner];
    else delete receipt[outer];
    const result = await verifyChain(save([receipt]), { pubkey: [publicPath(context, KEY)] });
    expect(result, path).toMatchObject({ code: 20, message: expect.stringContaining(outer) });
  }
});
