import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { publish } from "../../src/client/publish.ts";
import { listen } from "../../src/io/listen.ts";
import { logProcesses } from "../support/log-processes.ts";
import { sello, startSello } from "../support/processes.ts";
import { tempDir } from "../support/temp-dir.ts";
import { cheapEnvelopes } from "./history.ts";

test("a follower survives kill -9, and its export can be audited and restored, from a folder and over HTTP", async () => {
  const { client, policy, dir, log, witness } = await logProcesses();
  const folder = join(dir, "export");
  const inDir = (...args: string[]) => ["log", ...args, "--dir", dir];
  const grow = () => publish(client, policy.logs[0], cheapEnvelopes(299));
  await grow();
  const first = startSello(inDir("export", folder, "--follow"));
  await first.printed(/holds 301 leaves/);
  await grow();
  await first.kill();
  const second = startSello(inDir("export", folder, "--follow", "--output", "json"));
  await second.printed(/"size":601/);
  await grow();
  await second.printed(/"from":601,"size":901/);
  expect(await second.kill("SIGTERM")).toMatchObject({ code: 0, stderr: "" });

  const site = await listen({
    fetch(request) {
      const path = join(folder, new URL(request.url).pathname);
      return existsSync(path) ? new Response(readFileSync(path)) : new Response("", { status: 404 });
    },
  });
  onTestFinished(site.close);
  for (const [i, source] of [folder, site.url].entries()) {
    const [audit, restore] = await Promise.all([
      sello(inDir("audit", source, "--json", "--audit-store", join(dir, `audit-${i}`))),
      sello(inDir("restore", source, "--store", join(dir, `store-${i}`))),
    ]);
    expect([audit.code, JSON.parse(audit.stdout).audited]).toEqual([0, 901]);
    expect(restore).toMatchObject({ code: 0, stdout: expect.stringContaining("holds 901 leaves") });
  }

  await witness.kill();
  expect((await client.append(cheapEnvelopes(1))).proof).toBeNull();
  await log.kill("SIGTERM");
  const refusals = await Promise.all([
    sello(inDir("export", folder, "--final")),
    sello(inDir("export", "s3://logs")),
    sello(inDir("restore", join(dir, "nowhere"))),
  ]);
  expect(refusals).toMatchObject(
    ["903 leaves, and the export only 901", "needs SELLO_S3_ENDPOINT", "there is no export"].map((cause) => ({
      code: 2,
      stderr: expect.stringContaining(cause),
    })),
  );
}, 180_000);

test("an export from a mistyped store says so, and makes nothing", async () => {
  const dir = tempDir();
  expect(await sello(["log", "export", join(dir, "export"), "--store", join(dir, "typo")])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/no log store at .*typo/),
  });
  expect(readdirSync(dir)).toEqual([]);
});
