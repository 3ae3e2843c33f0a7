import { expect, test } from "vitest";
import { openNotary } from "../../src/index.ts";
import { notarize } from "../../src/service/a2a/index.ts";
import { guardHono, guardNode, notarizeHono, notarizeNode } from "../../src/service/http/index.ts";
import { testNotary } from "../support/notaries.ts";

test.each([
  [".sello", /takes an object/],
  [{ issuer: "https://auth.example/jwks" }, /no option issuer; it has .*issuers/],
  [{ issuers: ["issuer.pub.json"] }, /issuers must be/],
  [{ issuers: [] }, /issuers must be/],
  [{ allowTokensWithoutOwnerKey: "false" }, /must be true or false/],
  [{ registry: "registry.json" }, /registry must be an array/],
  [{ waitForProofMs: true }, /must be a number of milliseconds/],
  [{ maxPendingBytes: Number.NaN }, /above 0/],
])("the options %j are refused with their cause", async (options, message) => {
  await expect(openNotary(options as never)).rejects.toThrow(message);
});

test("every adapter refuses a notary that was not awaited, before any call comes", () => {
  const promise = Promise.resolve({}) as never;
  for (const adapter of [guardHono, guardNode, notarizeHono, notarizeNode])
    expect(() => adapter(promise)).toThrow("await openNotary()");
  expect(() => notarize({} as never, promise)).toThrow("await openNotary()");
});

test("wrap refuses what it could not give a true receipt", async () => {
  const { notary } = await testNotary();
  expect(() => notary.wrap((() => 1) as never, undefined as never)).toThrow("action type must be a string");
  expect(() => notary.wrap("a", undefined as never)).toThrow("and a function");
  expect(() => notary.wrap("a", async function* () {})).toThrow("generator");
});

test("an action type that is not text costs no other call its receipt", async () => {
  const { notary, token, receipts, errors } = await testNotary();
  await notary.check(token);
  const [bad] = await Promise.allSettled([
    notary.begin({ token, actionType: (() => 1) as never }),
    notary.wrap("good", () => 1)(0, { token }),
  ]);
  expect(bad).toMatchObject({ reason: { code: "usage" } });
  expect(await receipts()).toMatchObject([{ actionType: "good", status: "success" }]);
  expect(errors).toEqual([]);
});

test("an A2A handler cannot be notarized twice", async () => {
  const { notary } = await testNotary();
  const once = notarize({} as never, notary);
  expect(() => notarize(once, notary)).toThrow(expect.objectContaining({ code: "already-notarized" }));
});
