import { createHmac, hkdfSync } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { bucketAt, createClientDigests, createSentinels } from "../../src/canary/sentinel.ts";
import { settingsOf } from "../../src/canary/settings.ts";
import { type Claim, judge } from "../../src/canary/verdict.ts";
import { publicJson } from "../support/public-data.ts";

const secret = Uint8Array.from({ length: 32 }, (_, i) => i);
const sentinelOf = createSentinels(secret, 32);
const real = sentinelOf("s", 100);
const judged = (claim: Partial<Claim>) =>
  judge(
    { sessionId: "s", sentinel: real, currentBucket: 100, fetched: [100], ...claim },
    sentinelOf,
    settingsOf({}),
  );

test("the derivation gives all 8 of Occam's vectors", (context) => {
  const { rootKeyHex, vectors } = publicJson(context, "canary/canary-vectors.json");
  expect(vectors).toHaveLength(8);
  for (const { sessionId, bucket, sentinelBytes, sentinel } of vectors)
    expect(createSentinels(Buffer.from(rootKeyHex, "hex"), sentinelBytes)(sessionId, bucket)).toBe(sentinel);
});

test("buckets round down, also before 1970", () => {
  expect([-300_001, -1, 0, 299_999, 300_000].map((time) => bucketAt(time, 300))).toEqual([-2, -1, 0, 0, 1]);
});

test("a client's digest is 8 bytes of an HMAC under the pepper", () => {
  const pepper = Buffer.from(hkdfSync("sha256", secret, "", "occam-canary-v1/identifier-pepper", 32));
  const hex = createHmac("sha256", pepper).update("127.0.0.1").digest("hex").slice(0, 16);
  expect(["127.0.0.1", undefined].map(createClientDigests(secret))).toEqual([`h1:${hex}`, "none"]);
});

test.each([
  [-2, "HALLUCINATED", "HALLUCINATED"],
  [-1, "READ_VERIFIED", "REPLAY_SUSPECT"],
  [0, "READ_VERIFIED", "REPLAY_SUSPECT"],
  [1, "READ_VERIFIED", "REPLAY_SUSPECT"],
  [2, "READ_STALE", "REPLAY_SUSPECT"],
  [24, "READ_STALE", "REPLAY_SUSPECT"],
  [25, "HALLUCINATED", "HALLUCINATED"],
])(
  "at a distance of %i buckets a sentinel is %s if fetched, and %s if not",
  (distance, fetched, unfetched) => {
    const currentBucket = 100 + distance;
    const matched = fetched !== "HALLUCINATED";
    expect(judged({ currentBucket })).toEqual({
      ok: matched,
      verdict: fetched,
      reason: expect.any(String),
      sessionId: "s",
      currentBucket,
      bucket: matched ? 100 : null,
      matchedBucket: matched ? 100 : null,
      bucketDistance: matched ? distance : null,
    });
    expect(judged({ currentBucket, fetched: [99, 101] })).toMatchObject({ ok: false, verdict: unfetched });
  },
);

test("space and quotes around a claim do not count", () => {
  for (const sentinel of [` ${real}\r\n`, `"${real}"`, `\ufeff '\` ${real} \`'\t`, `\`\`\`\n${real}\n\`\`\``])
    expect(judged({ sentinel }).verdict).toBe("READ_VERIFIED");
});

test("a part of a sentinel, its other case, and another session's are hallucinated", () => {
  const quotes = '"'.repeat(1_000_000);
  const claims = [
    "",
    quotes,
    `a${quotes}a`,
    real.slice(0, 22),
    `${real}=`,
    real.toUpperCase(),
    `" '${real}' "`,
  ];
  for (const sentinel of [...claims, sentinelOf("t", 100)])
    expect(judged({ sentinel }).verdict).toBe("HALLUCINATED");
  expect(judged({ sessionId: "a b", sentinel: sentinelOf("a b", 100) }).verdict).toBe("HALLUCINATED");
});

test("a sentinel with any one character changed is hallucinated, and the answer does not give it away", () => {
  const character = fc.string({ unit: "binary", minLength: 1, maxLength: 1 });
  fc.assert(
    fc.property(fc.nat(42), character, (at, other) => {
      fc.pre(other !== real[at]);
      const answer = judged({ sentinel: real.slice(0, at) + other + real.slice(at + 1) });
      expect(answer.verdict).toBe("HALLUCINATED");
      expect(JSON.stringify(answer)).not.toContain(real);
    }),
  );
});
