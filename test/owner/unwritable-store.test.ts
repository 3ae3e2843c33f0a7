import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { SelloError } from "../../src/error.ts";
import { recallHistory } from "../../src/owner/history.ts";
import { transientMemory } from "../../src/owner/memory.ts";
import { verifyCheckpoint } from "../../src/tlog/checkpoint.ts";
import { handmadeLog } from "../support/handmade-log.ts";
import { testLog } from "../support/logs.ts";
import { tempDir } from "../support/temp-dir.ts";
import { cast } from "../support/trails.ts";

test("a fork is reported even if its proof cannot be saved", async () => {
  const who = cast();
  const ownerStore = join(tempDir(), "store");
  const first = handmadeLog();
  async function read(log: typeof first, action: string) {
    log.add(await who.receipt(action), who.reference, Date.now());
    log.commit(Date.now());
    return who.report(await log.serve(), { ownerStore });
  }
  expect((await read(first, "a")).verdict).toBe("verified");
  writeFileSync(join(ownerStore, "forks"), "");
  expect(await read(handmadeLog(first.keys), "b")).toMatchObject({
    verdict: "found",
    findings: [{ code: "log-forked", message: expect.stringContaining("could not be saved") }],
  });
});

test("a checkpoint that cannot be remembered is a finding, and does not end the run", async () => {
  const { api, policy } = await testLog({ bits: 8 });
  const [log] = policy.logs;
  const advance = () => {
    throw new SelloError("store-unavailable", "the disk is full");
  };
  const history = recallHistory(log, api, { ...transientMemory(), advance });
  expect(await history.settle([verifyCheckpoint(await api.checkpoint(), log.key)])).toMatchObject([
    { code: "store-unavailable", severity: "unchecked" },
  ]);
});
