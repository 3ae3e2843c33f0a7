import { makeEvidence } from "../../src/owner/evidence/make.ts";
import { verifyEvidence } from "../../src/owner/evidence/verify.ts";
import { handmadeLog } from "../support/handmade-log.ts";
import { cast } from "../support/trails.ts";

export const MINUTE = 60_000;

/** Three receipts, each in a batch of its own, logged 30, 20 and 0 minutes ago: entries 0, 2 and 4. */
export async function scene() {
  const who = cast();
  const log = handmadeLog();
  const now = Date.now();
  for (const [action, age] of [
    ["orders.create", 30],
    ["payments.refund", 20],
    ["orders.cancel", 0],
  ] as const) {
    const time = now - age * MINUTE;
    log.add(await who.receipt(action, { timestamp: time }), who.reference, time);
    log.commit(time);
  }
  const policy = await log.serve();
  const options = { ownerKey: [who.owner], registry: who.registry, policy };
  const make = (indexes: number[], other = {}) =>
    makeEvidence(
      { ...options, ...other },
      indexes.map((index) => ({ log: log.keys.url, index })),
    );
  const verify = (file: Uint8Array, other = {}) =>
    verifyEvidence(file, { registry: who.registry, policy, ...other });
  return { who, log, now, policy, make, verify };
}
