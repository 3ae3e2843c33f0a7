import { join } from "node:path";
import { expect, test } from "vitest";
import type { LogApi } from "../../src/client/log-api.ts";
import { kidHex } from "../../src/identity/registry.ts";
import { handmadeLog } from "../support/handmade-log.ts";
import { withRevocation } from "../support/registries.ts";
import { tempDir } from "../support/temp-dir.ts";
import { cast, gist } from "../support/trails.ts";

const MINUTE = 60_000;
const REVOKED_AT = Math.floor(Date.now() / 1000) * 1000 - 60 * MINUTE;

/** One receipt for each pair of the log's time and the witnesses', both measured from the revocation. */
async function scene(...times: [integrated: number, witnessed: number][]) {
  const who = cast();
  const log = handmadeLog();
  log.commit(REVOKED_AT - 10 * MINUTE);
  for (const [i, [integrated, witnessed]] of times.entries()) {
    log.add(await who.receipt(`r${i}`, { timestamp: 1e12 + i }), who.reference, REVOKED_AT + integrated);
    log.addIndex(REVOKED_AT + integrated);
    log.publish({ at: REVOKED_AT + witnessed });
  }
  log.commit();
  const revoked = withRevocation(who.registry, kidHex(who.key.kid), REVOKED_AT);
  const check = async (wrap?: (api: LogApi) => LogApi) =>
    gist(await who.report(await log.serve(wrap), { registry: revoked }));
  return { ...who, log, revoked, check };
}

test("a receipt counts only if the log took it strictly before the revocation, whatever its body says", async () => {
  const { check } = await scene([-1, 0], [0, 0], [MINUTE, MINUTE]);
  expect(await check()).toMatchObject({
    verdict: "found",
    actions: ["r0"],
    rejected: ["key-revoked", "key-revoked"],
    findings: [],
  });
});

test("a colluding log cannot backdate a receipt that witnesses first saw five minutes after the revocation", async () => {
  const { check } = await scene([-1, 5 * MINUTE - 1000], [-1, 5 * MINUTE]);
  expect(await check()).toMatchObject({
    verdict: "found",
    actions: ["r0"],
    rejected: ["revocation-backdated"],
  });
});

test("an early checkpoint that does not hold the receipt vouches for nothing", async () => {
  const { check } = await scene([-2, 0], [-1, 30 * MINUTE]);
  expect(
    await check((api) => ({ ...api, checkpointCovering: () => api.checkpointCovering(1) })),
  ).toMatchObject({
    verdict: "unchecked",
    actions: ["r0"],
    findings: ["revocation-unchecked"],
  });
});

test("an early checkpoint of another history vouches for nothing, and is a fork", async () => {
  const { check, log, receipt, reference } = await scene([-1, 30 * MINUTE]);
  const other = handmadeLog(log.keys);
  other.addIndex();
  other.add(await receipt("other"), reference);
  const early = other.commit(REVOKED_AT);
  expect(await check((api) => ({ ...api, checkpointCovering: async () => early }))).toMatchObject({
    verdict: "found",
    actions: [],
    findings: ["log-forked", "revocation-unchecked"],
  });
});

test("without a kept checkpoint the receipt is neither shown nor called a forgery", async () => {
  const { check } = await scene([-1, 0]);
  expect(await check((api) => ({ ...api, checkpointCovering: async () => undefined }))).toEqual({
    verdict: "unchecked",
    actions: [],
    rejected: [],
    findings: ["revocation-unchecked"],
    completeness: "unknown",
  });
});

test("an old registry, or a later date, cannot undo a revocation that the owner has seen", async () => {
  const { log, report, registry, revoked, key } = await scene([MINUTE, MINUTE]);
  const [policy, ownerStore] = [await log.serve(), join(tempDir(), "store")];
  expect((await report(policy, { ownerStore })).verdict).toBe("verified");
  for (const served of [revoked, registry, withRevocation(registry, kidHex(key.kid), Date.now())]) {
    expect(gist(await report(policy, { ownerStore, registry: served })).rejected).toEqual(["key-revoked"]);
  }
});
