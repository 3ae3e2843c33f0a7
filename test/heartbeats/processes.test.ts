import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { startService } from "../service/services.ts";
import { servedLog } from "../support/logs.ts";
import { testDirectory } from "../support/notaries.ts";
import { sello, startProgram } from "../support/processes.ts";
import { countIn, every, heard } from "./anchored.ts";

test("an anchor that is killed for three intervals is silent for just that time", async () => {
  const { dir, issue, report } = await testDirectory(await servedLog());
  const token = issue(every(1));
  const first = await startService({ dir, token });
  await first.ask("pay 1");
  await heard(report, 2);
  await first.kill();
  const killed = Date.now();
  await sleep(3000);
  const restarted = Date.now();
  // Nobody shows this process the token.
  await startService({ dir, token: "" });
  await expect
    .poll(async () => Date.parse((await report()).heartbeats?.[0].last as string), { timeout: 40_000 })
    .toBeGreaterThan(restarted);

  writeFileSync(join(dir, "token.jwt"), token);
  const { code, stdout } = await sello(["reconstruct", "--dir", dir, "--json"]);
  const { findings, events } = JSON.parse(stdout);
  // On a busy machine there may be others, such as for the time that the first process took to start.
  const found = findings.filter(
    ({ silence }) => Date.parse(silence.from) <= killed && Date.parse(silence.until) >= restarted,
  );
  expect(found).toMatchObject([{ code: "anchor-silent", severity: "found", mayBeLate: false }]);
  expect([code, events.length]).toEqual([3, 1]);
}, 90_000);

test("an anchor that is killed and restarted within an interval is not silent", async () => {
  const { dir, issue, report } = await testDirectory(await servedLog());
  const token = issue(every(6));
  const first = await startService({ dir, token });
  await first.ask("pay 1");
  await heard(report, 1);
  await first.kill();
  const before = countIn(await report());
  await startService({ dir, token: "" });
  // Three more span enough intervals for a silence to show.
  expect(await heard(report, before + 3)).toMatchObject({ verdict: "verified", findings: [] });
}, 90_000);

test("heartbeats keep no process alive, even behind a slow log", async () => {
  const { dir, issue, report } = await testDirectory(await servedLog());
  const env = { SELLO_DIR: dir, TOKEN: issue(every(1)) };
  const { code } = await startProgram(join(import.meta.dirname, "anchor-process.ts"), [], { env }).exited;
  expect(code).toBe(0);
  // Each batch gives it a chance to end, so it cannot have stayed for many.
  expect(countIn(await report())).toBeLessThan(20);
  expect((await sello(["outbox", "--dir", dir])).stdout).toContain("Heartbeats are owed for 1 token");
}, 90_000);
