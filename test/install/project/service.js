// A service with no package but ours. Arguments: a token's file, and how many calls to take.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { openNotary } from "sello-receipts";

const token = readFileSync(process.argv[2], "utf8").trim();
const notary = await openNotary();
const refund = notary.wrap("payments.refund", async () => ({ refunded: true }));
await Promise.all(
  Array.from({ length: Number(process.argv[3]) }, (_, i) => refund({ order: 7 + i }, { token })),
);
assert.equal((await notary.flush(120_000)).depth, 0);
await notary.close();
