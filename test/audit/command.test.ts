import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Hono } from "hono";
import { expect, test, vi } from "vitest";
import { progressBar } from "../../cli/progress.ts";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { generateKey, readSigningKey, writeKeyFiles } from "../../src/identity/key-file.ts";
import { listen } from "../../src/io/listen.ts";
import { signEnvelope } from "../../src/receipt/envelope.ts";
import { servedLog } from "../support/logs.ts";
import { sello, startSello } from "../support/processes.ts";
import { tempDir } from "../support/temp-dir.ts";
import { headerOf, inFolder, overHttp, TIME, tesseraLog, tiledLog, vkeyOf } from "./tiled-log.ts";

const reference = new Uint8Array(32).fill(1);
const audit = (dir: string, ...args: string[]) => sello(["log", "audit", "--dir", dir, ...args]);
function withPolicy(text: string) {
  const dir = tempDir();
  writeFileSync(join(dir, "log.policy"), text);
  return dir;
}

test("a real log passes, and a resumed audit lists all that a key signed and nothing else", async () => {
  const log = await servedLog();
  const dir = withPolicy(log.policyText);
  const pub = await writeKeyFiles(join(dir, "service.key.json"), generateKey("service", { kid: "ours" }));
  const ours = await readSigningKey(join(dir, "service.key.json"), "service");
  const signed = (kid: string, key = ours) => signEnvelope(headerOf(reference, kid), new Uint8Array(60), key);
  await log.api.append([signed("ours"), signed("ours", signingKey("ours"))]);
  const first = await audit(dir);
  expect(first).toMatchObject({ code: 0, stderr: "" });
  expect(first.stdout).toMatch(/cosigned by w.*\n {2}4 leaves verified \(2 receipts\)\nnothing found wrong/);

  await log.api.append([signed("alias\u001b[2J")]);
  const second = await audit(dir, log.url, "--service-pub", pub, "--json");
  expect(second.code).toBe(0);
  expect(JSON.parse(second.stdout).signed).toMatchObject([
    { index: 1, kid: "ours", tokenReference: "01".repeat(32) },
    { index: 4, kid: "alias\u001b[2J" },
  ]);
  expect((await audit(dir, "--service-pub", pub)).stdout).toMatch(
    /^leaf 1 .*\nleaf 4 .* kid alias\\u001b\[2J\n/,
  );
});

test("a stale checkpoint exits 4, unless it is the one given as final", async () => {
  const log = await servedLog({ now: () => TIME });
  const dir = withPolicy(log.policyText);
  const final = join(dir, "final.checkpoint");
  writeFileSync(final, await log.api.checkpoint());
  expect(await audit(dir, "--final", final)).toMatchObject({ code: 0, stderr: "" });
  await log.api.append([signEnvelope(headerOf(reference), new Uint8Array(60), signingKey("service"))]);
  const stale = {
    code: 4,
    stdout: expect.stringMatching(/3 leaves verified.*\n.*--final \[checkpoint-stale/),
  };
  expect([await audit(dir), await audit(dir, "--final", final)]).toMatchObject([stale, stale]);
});

test("a missing quorum exits 4, and a bad leaf outranks it", async () => {
  const log = tiledLog().batch(3);
  const others = `log ${tiledLog(signingKey("other.test/api")).vkey}\nwitness w ${vkeyOf(signingKey("w"), "witness")}`;
  const dir = withPolicy(`${others}\nlog ${log.vkey}\nquorum w\n`);
  log.publish();
  expect(await audit(dir, inFolder(log.files))).toMatchObject({
    code: 4,
    stdout: expect.stringContaining("[quorum-missing]"),
  });
  log.batch(1, TIME - 1).publish();
  expect(await audit(dir, inFolder(log.files))).toMatchObject({
    code: 3,
    stdout: expect.stringMatching(/leaf 5 is bad.*time-decreased/),
  });
});

test("a log that hangs up exits 4, and a mistyped folder 2", async () => {
  const { vkey } = tiledLog();
  const server = await listen(
    new Hono<{ Bindings: { incoming: { destroy(): void } } }>().get("*", (c) => {
      c.env.incoming.destroy();
      return c.body(null);
    }),
  );
  const down = await audit(tempDir(), server.url, "--vkey", vkey, "--json").finally(server.close);
  expect(down.code).toBe(4);
  expect(JSON.parse(down.stdout)).toMatchObject({ checkpoint: null, findings: [{ code: "unreachable" }] });
  expect(await audit(tempDir(), join(tempDir(), "absent"), "--vkey", vkey)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("no checkpoint at"),
  });
});

test("--follow outlasts an outage, and ends at a fork", async () => {
  const log = tiledLog().batch(3);
  log.publish();
  const run = startSello([
    "log",
    "audit",
    await overHttp(log.files),
    "--vkey",
    log.vkey,
    "--dir",
    tempDir(),
    "--follow",
    "--json",
  ]);
  await run.printed(/"audited":5/);
  log.files.delete("checkpoint");
  await run.printed(/http-error/);
  log.batch(2).publish();
  await run.printed(/"from":5,"audited":8/);
  const other = tiledLog(log.key).batch(20, TIME + 1);
  other.publish();
  for (const [path, bytes] of other.files) log.files.set(path, bytes);
  expect(await run.exited).toMatchObject({ code: 3, stdout: expect.stringContaining("log-forked") });
});

test("Tessera's log is not a Sello log, but its tree and its quorum verify", async (context) => {
  const { vkeys, files } = tesseraLog(context, "tessera600Witnessed");
  const dir = withPolicy(`log ${vkeys[0]} ${await overHttp(files)}\nwitness w1 ${vkeys[1]}\nquorum w1\n`);
  expect(await audit(dir)).toMatchObject({
    code: 2,
    stdout: expect.stringMatching(/--tree-only.*not-a-sello-log/),
  });
  expect(await audit(dir, "--tree-only")).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/by w1.*\n.*600 leaves verified \(tree only/),
  });
});

test("the progress bar fits a narrow terminal, erases itself, and stays out of a pipe", () => {
  vi.stubEnv("TERM", "xterm");
  const drawn = (isTTY: boolean, columns: number) => {
    const writes: string[] = [];
    const bar = progressBar("leaves", {
      isTTY,
      columns,
      write: (text) => writes.push(text.replace("\r\u001b[K", "")),
    });
    bar.update(500, 1000);
    bar.clear();
    return writes;
  };
  expect(drawn(true, 38)).toEqual(["█████░░░░░  50%   500 of 1,000 leaves", ""]);
  expect(drawn(true, 10)[0]).toHaveLength(9);
  expect(drawn(false, 80)).toEqual([]);
});

test("a mirror is read from its first leaf, whatever was audited elsewhere", async () => {
  const log = await servedLog();
  const dir = withPolicy(log.policyText);
  expect((await audit(dir)).code).toBe(0);
  const mirror = tempDir();
  writeFileSync(join(mirror, "checkpoint"), await log.api.checkpoint());
  expect(await audit(dir, mirror)).toMatchObject({
    code: 4,
    stdout: expect.stringContaining("tile-missing"),
  });
});
