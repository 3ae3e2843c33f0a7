import { readFileSync, rmSync, watch, writeFileSync } from "node:fs";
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

test("a process killed while it writes a sidecar loses no row, and tears none", async () => {
  const { dir, file, sidecar, a, options } = await stampingWorld();
  // Long rows, so that the kill is likely to come in the middle of the write.
  const earlier = rowFor(sha256("x"), Buffer.alloc(100_000)).repeat(50);
  writeFileSync(sidecar, earlier);
  const stamper = startProgram(join(import.meta.dirname, "anchor-stamper.ts"), [file, a.url]);
  await stamper.printed(/^3$/m);
  const watcher = watch(dir, (_, name) => name?.endsWith(".lock") || void stamper.kill());
  onTestFinished(() => watcher.close());
  const saved = (await stamper.exited).stdout.trim().split("\n").map(Number);

  expect(readFileSync(sidecar, "utf8").startsWith(earlier)).toBe(true);
  const seqs = rowsOf(sidecar).map(({ seq }) => seq);
  expect(seqs).toEqual(expect.arrayContaining(saved));
  rmSync(`${sidecar}.lock`, { force: true });
  expect(await stampDocument(file, options)).toMatchObject({ seq: seqs.at(-1) + 1, warnings: [] });
});
