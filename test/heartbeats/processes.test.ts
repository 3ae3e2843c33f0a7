import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { replaceFile } from "../../src/io/files.ts";
import { formatTimestamp } from "../../src/receipt/timestamp.ts";
import { servedLog } from "../support/logs.ts";
import { testDirectory } from "../support/notaries.ts";
import { sello, startProgram } from "../support/processes.ts";
import { countIn, every, heard } from "./anchored.ts";

/** Real processes and real kills, under one clock that moves only when told to. Times are seconds into the token's life. */
async function scene() {
  // In the past, since the command line reads the trail by the real clock.
  const from = Math.floor(Date.now() / 1000) - 60;
  vi.useFakeTimers({ toFake: ["Date"], now: from * 1000 });
  onTestFinished(() => void vi.useRealTimers());
  const { dir, issue, report } = await testDirectory(await servedLog());
  const token = issue(every(10));
  const clock = join(dir, "clock");
  function at(second: number) {
    vi.setSystemTime((from + second) * 1000);
    return replaceFile(clock, `${Date.now()}`);
  }
  async function start(env = {}) {
    const program = startProgram(join(import.meta.dirname, "anchor-process.ts"), [], {
      env: { SELLO_DIR: dir, CLOCK: clock, ...env },
    });
    await program.printed(/open/);
    return program;
  }

  await at(0);
  const first = await start({ TOKEN: token });
  await heard(report, 1);
  await at(10);
  await heard(report, 2);
  return {
    dir,
    token,
    report,
    at,
    first,
    start,
    timeOf: (second: number) => formatTimestamp((from + second) * 1000),
  };
}

test("an anchor that is killed for three intervals is silent for just that time", async () => {
  const { dir, token, report, at, first, start, timeOf } = await scene();
  await first.kill();
  await at(40);
  // Nobody shows this process the token.
  await start();
  await heard(report, 3);

  writeFileSync(join(dir, "token.jwt"), token);
  const { code, stdout } = await sello(["reconstruct", "--dir", dir, "--json"]);
  const silence = { from: timeOf(10), until: timeOf(40), open: false };
  expect({ code, ...JSON.parse(stdout) }).toMatchObject({
    code: 3,
    events: [],
    findings: [{ code: "anchor-silent", severity: "found", mayBeLate: false, silence }],
  });
}, 180_000);

test("an anchor that is killed and restarted within an interval is not silent", async () => {
  const { report, at, first, start } = await scene();
  // The worst case: it dies just before a heartbeat is due, and stays down for a whole interval.
  await at(19.9);
  await first.kill();
  await at(29.9);
  await start();
  await heard(report, 3);
  // Far enough for a silence to show, had the restart's heartbeat not counted.
  await at(40);
  expect(await heard(report, 4)).toMatchObject({ verdict: "verified", findings: [] });
}, 180_000);

test("heartbeats keep no process alive, even behind a slow log", async () => {
  const { dir, issue, report } = await testDirectory(await servedLog());
  const env = { SELLO_DIR: dir, TOKEN: issue(every(1)) };
  const { code } = await startProgram(join(import.meta.dirname, "idle-process.ts"), [], { env }).exited;
  expect(code).toBe(0);
  // Each batch gives it a chance to end, so it cannot have stayed for many.
  expect(countIn(await report())).toBeLessThan(20);
  expect((await sello(["outbox", "--dir", dir])).stdout).toContain("Heartbeats are owed for 1 token");
}, 90_000);
