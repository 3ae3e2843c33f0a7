import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, vi } from "vitest";
import type { LogApi } from "../../src/client/log-api.ts";
import {
  issueToken,
  openNotary,
  type Report,
  readPublicKey,
  readSigningKey,
  reconstruct,
} from "../../src/index.ts";
import { unpack } from "../fixtures/archive.ts";
import { LOG_URL, openNetwork } from "../fixtures/network.ts";
import { tempDir } from "../support/temp-dir.ts";

// The history that test/fixtures/README.md tells, written out apart from the code that acted it.

export const SIZE = 260;
export const TEN_YEARS_ON = "2037-01-01T12:00:00Z";
export const sha256 = (text: string) => createHash("sha256").update(text).digest("hex");

function event(
  index: number,
  minute: string,
  action: string,
  status: string,
  order: number,
  kid = "service",
) {
  return {
    service: "payments.example/mcp",
    kid: Buffer.from(`test-only-${kid}`).toString("hex"),
    actionType: `payments.${action}`,
    status,
    timestamp: `2027-01-01T12:${minute}:00Z`,
    inputHash: sha256(`{"order":${order}}`),
    receipts: [{ log: LOG_URL, index, fields: { "payments.example/mcp": { order } } }],
  };
}
export const BILLING = [
  { ...event(1, "01", "refund", "success", 1, "retired"), outputHash: sha256('"done"') },
  event(3, "02", "refund", "denied", 2),
  event(5, "03", "charge", "error", 3),
];
export const UNLISTED = event(258, "20", "export", "success", 4);

/** A Sello directory as a release left it. Only the date is faked, so timers and sockets are real. */
export function released(archive: string, now = TEN_YEARS_ON) {
  vi.useFakeTimers({ toFake: ["Date"], now: new Date(now) });
  onTestFinished(() => void vi.useRealTimers());
  const dir = tempDir();
  unpack(archive, dir);
  const at = (name: string) => join(dir, name);
  const text = (name: string) => readFileSync(at(name), "utf8");
  return { dir, at, text, token: text("token.jwt").trim() };
}

export async function network(...args: Parameters<typeof openNetwork>) {
  const opened = await openNetwork(...args);
  onTestFinished(opened.close);
  return opened;
}

/** Makes one more receipt with the directory's keys, and returns its token. */
export async function callAgain(dir: string, log: LogApi) {
  const token = issueToken({
    issuerKey: await readSigningKey(join(dir, "issuer.key.json"), "issuer"),
    ownerKey: (await readPublicKey(join(dir, "owner.pub.json"), "owner")).publicKey,
  });
  const notary = await openNotary({ dir, outbox: tempDir(), connect: () => log });
  await notary.wrap("payments.again", async () => "done")({}, { token });
  await notary.close(50_000);
  return token;
}
export const AGAIN = { actionType: "payments.again", timestamp: TEN_YEARS_ON, receipts: [{ index: SIZE }] };

export function expectVerified(report: Report, events: object[]) {
  expect(report).toMatchObject({ verdict: "verified", findings: [], rejected: [], events });
  expect(report.logs).toMatchObject([{ url: LOG_URL, completeness: "proven" }]);
}

/** Reads every leaf and a bucket of the index, sends an old envelope again, and appends a new one. */
export async function expectWholeAndGrowing(dir: string, log: LogApi) {
  const owner = { dir, ownerStore: false as const, connect: () => log };
  const token = readFileSync(join(dir, "token.jwt"), "utf8").trim();
  expectVerified(await reconstruct({ ...owner, tokens: [token] }), BILLING);
  expectVerified(await reconstruct({ ...owner, scan: true }), [...BILLING, UNLISTED]);
  const kept = await Promise.all([0, 1, 3, 5, 7, 256, 258].map((index) => log.checkpointCovering(index)));
  expect(kept.map((note) => Number(note?.split("\n")[1]))).toEqual([1, 3, 5, 7, 258, 258, SIZE]);

  const { entries } = await log.lookup({ reference: Buffer.from(sha256(token), "hex") });
  const { results } = await log.append([entries[1].leaf.slice(9)]);
  expect(results).toEqual([{ index: 3, time: Date.parse("2027-01-01T12:02:00Z") }]);
  expectVerified(await reconstruct({ ...owner, tokens: [await callAgain(dir, log)] }), [AGAIN]);
}
