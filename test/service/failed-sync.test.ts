import { expect, test, vi } from "vitest";
import { hashHex, testNotary } from "../support/notaries.ts";

// No real disk can be made to fail a sync and then recover.
const disk = vi.hoisted(() => ({ failures: 0 }));
vi.mock("node:fs", async (original) => {
  const fs = await original<typeof import("node:fs")>();
  const fdatasync = (fd: number, done: (error: Error | null) => void) =>
    disk.failures-- > 0 ? setImmediate(done, new Error("EIO")) : fs.fdatasync(fd, done);
  return { ...fs, fdatasync };
});

test("a final write that fails is no success, and the true receipt still follows", async () => {
  const { notary, token, receipts } = await testNotary();
  const pay = notary.wrap("pay", () => {
    disk.failures = 2;
    return "paid";
  });
  await expect(pay(1, { token })).rejects.toMatchObject({ code: "receipt-not-stored", status: 503 });
  await expect.poll(() => notary.status().running, { timeout: 30_000 }).toBe(0);
  expect(await receipts()).toMatchObject([{ status: "success", outputHash: hashHex("paid") }]);
});

test("failed writes among concurrent calls leave no gap, and no receipt for a call that never ran", async () => {
  const { notary, token, receipts, open } = await testNotary();
  const ran: number[] = [];
  const pay = notary.wrap("pay", (id: number) => void ran.push(id));
  const calls: Promise<unknown>[] = [];
  for (let id = 0; id < 300; id++) {
    if (id % 40 === 20) disk.failures = 1;
    calls.push(pay(id, { token }).catch(({ code }) => code));
    await (id % 10 === 9 ? calls[id] : new Promise(setImmediate));
  }
  expect(await Promise.all(calls)).toContain("outbox-unwritable");
  await notary.close(30_000);
  await (await open()).flush();
  expect((await receipts()).map(({ inputHash }) => inputHash).sort()).toEqual(ran.map(hashHex).sort());
});
