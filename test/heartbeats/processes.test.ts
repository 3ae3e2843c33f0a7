import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { servedLog } from "../support/logs.ts";
import { testDirectory } from "../support/notaries.ts";
import { sello, startProgram } from "../support/processes.ts";
import { countIn, every, heard, until } from "./anchored.ts";

/** Processes that have loaded their code and wait, so that a busy machine does not lengthen a restart. */
async function standbys(dir: string) {
  const start = async () => {
    const program = startProgram(join(import.meta.dirname, "standby-process.ts"), [], {
      env: { SELLO_DIR: dir },
    });
    await program.printed(/loaded/);
    return { kill: program.kill, open: (token = "") => program.child.stdin.write(`${token}\n`) };
  };
  return Promise.all([start(), start()]);
}

test("an anchor that is killed for three intervals is silent for just that time", async () => {
  const { dir, issue, report } = await testDirectory(await servedLog());
  const [first, second] = await standbys(dir);
  const token = issue(every(2));
  first.open(token);
  await heard(report, 2);
  await first.kill();
  const killed = Date.now();
  await sleep(6000);
  const restarted = Date.now();
  // Nobody shows this process the token.
  second.open();
  await until(async () => Date.parse((await report()).heartbeats?.[0].last as string) >= restarted);

  writeFileSync(join(dir, "token.jwt"), token);
  const { code, stdout } = await sello(["reconstruct", "--dir", dir, "--json"]);
  const { findings, events } = JSON.parse(stdout);
  expect({ code, events, findings }).toMatchObject({
    code: 3,
    events: [],
    findings: [{ code: "anchor-silent", severity: "found", mayBeLate: false }],
  });
  const [from, to] = [findings[0].silence.from, findings[0].silence.until].map(Date.parse);
  expect([from <= killed, from > killed - 5000, to >= restarted]).toEqual([true, true, true]);
}, 90_000);

test("an anchor that is killed and restarted within an interval is not silent", async () => {
  const { dir, issue, report } = await testDirectory(await servedLog());
  const [first, second] = await standbys(dir);
  first.open(issue(every(3)));
  await heard(report, 1);
  await first.kill();
  await sleep(1500);
  second.open();
  // Four span enough intervals for a silence to show.
  expect(await heard(report, 4)).toMatchObject({ verdict: "verified", findings: [] });
}, 90_000);

test("heartbeats keep no process alive, even behind a slow log", async () => {
  const { dir, issue, report } = await testDirectory(await servedLog());
  const env = { SELLO_DIR: dir, TOKEN: issue(every(1)) };
  const { code } = await startProgram(join(import.meta.dirname, "idle-process.ts"), [], { env }).exited;
  expect(code).toBe(0);
  // Each batch gives it a chance to end, so it cannot have stayed for many.
  expect(countIn(await report())).toBeLessThan(20);
  expect((await sello(["outbox", "--dir", dir])).stdout).toContain("Heartbeats are owed for 1 token");
}, 90_000);
