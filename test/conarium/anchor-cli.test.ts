import { readdirSync, readFileSync, watch, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { stampDocument } from "../../src/conarium/anchor/stamp.ts";
import { servedLog } from "../support/logs.ts";
import { sello, startProgram } from "../support/processes.ts";
import { BLOCK_TIME, rowFor, rowsOf, sha256, stampingWorld } from "./anchor-servers.ts";

test("a log's checkpoint is stamped, upgraded and checked from the command line", async () => {
  const { dir, calendarFlags, blockFlags, mine } = await stampingWorld();
  const log = await servedLog();
  writeFileSync(join(dir, "policy"), log.policyText);
  const run = (...args: string[]) => sello(["conarium", ...args], { cwd: dir });

  const stamped = await run("stamp", "cp", "--from-log", "--policy", "policy", "--json", ...calendarFlags);
  expect(JSON.parse(stamped.stdout)).toMatchObject({
    ok: true,
    code: 0,
    state: "pending",
    checkpoint: { log: log.url },
  });
  expect(await run("check-stamp", "cp", ...blockFlags)).toMatchObject({
    code: 15,
    stderr: expect.stringContaining("pending"),
  });
  mine();
  expect(await run("upgrade", "cp.anchors.jsonl", ...calendarFlags, ...blockFlags)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("upgraded, Bitcoin block 900000"),
  });
  expect(await run("check-stamp", "cp", ...blockFlags)).toMatchObject({
    code: 0,
    stdout: `cp existed before Bitcoin block 900000, dated ${BLOCK_TIME}\n`,
  });
});

test("stamp exits 50 without its calendars, and 2 without its file", async () => {
  const { file, calendarFlags, a } = await stampingWorld();
  a.instead = (response) => response.destroy();
  for (const [path, code] of [
    [file, 50],
    [`${file}.missing`, 2],
  ] as const) {
    const result = await sello(["conarium", "stamp", path, "--json", ...calendarFlags]);
    expect([result.code, JSON.parse(result.stdout)]).toEqual([
      code,
      { ok: false, code, message: expect.any(String) },
    ]);
  }
});

test("a process killed while it writes a sidecar loses no row, and leaves nothing for a person to remove", async () => {
  const { file, sidecar, a, options } = await stampingWorld();
  // Long rows, so that the kill is likely to come in the middle of the write.
  const earlier = rowFor(sha256("x"), Buffer.alloc(100_000)).repeat(50);
  writeFileSync(sidecar, earlier);
  const stamper = startProgram(join(import.meta.dirname, "anchor-stamper.ts"), [file, a.url]);
  await stamper.printed(/^3$/m);
  const watcher = watch(`${sidecar}.writers`, (_, name) => name === "draft" && void stamper.kill());
  onTestFinished(() => watcher.close());
  const saved = (await stamper.exited).stdout.trim().split("\n").map(Number);

  expect(readFileSync(sidecar, "utf8").startsWith(earlier)).toBe(true);
  const seqs = rowsOf(sidecar).map(({ seq }) => seq);
  expect(seqs).toEqual(expect.arrayContaining(saved));
  expect(await stampDocument(file, options)).toMatchObject({ seq: seqs.at(-1) + 1, warnings: [] });
  expect(readdirSync(`${sidecar}.writers`)).not.toContain("draft");
});

test("a stamp waits for the holder of the sidecar's lock, and goes on once that one is killed", async () => {
  const { file, sidecar, options, b } = await stampingWorld();
  const holder = startProgram(join(import.meta.dirname, "dying-holder.ts"), [sidecar, ""]);
  await holder.printed(/holding/);
  const stamper = startProgram(join(import.meta.dirname, "anchor-stamper.ts"), [file, b.url]);
  await expect.poll(() => b.submitted.length, { timeout: 60_000 }).toBe(1);
  await new Promise((done) => setTimeout(done, 200));
  expect(readFileSync(sidecar, "utf8")).toBe("");
  await holder.kill();
  await stamper.printed(/^1$/m);
  await stamper.kill();
  expect(await stampDocument(file, options)).toMatchObject({ warnings: [] });
});
