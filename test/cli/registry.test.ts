import { appendFileSync, existsSync } from "node:fs";
import { join } from "node:path";
import { Command } from "commander";
import { expect, onTestFinished, test, vi } from "vitest";
import { define } from "../../cli/commands/registry-revoke.ts";
import { generateKey, writeKeyFiles } from "../../src/identity/key-file.ts";
import { serve } from "../io/serve.ts";
import { sello } from "../support/processes.ts";
import { tempDir } from "../support/temp-dir.ts";

async function directory() {
  const dir = tempDir();
  await writeKeyFiles(join(dir, "root.key.json"), generateKey("root"));
  for (const name of ["shop", "bank"]) {
    await writeKeyFiles(
      join(dir, `${name}.key.json`),
      generateKey("service", { kid: `${name}-1`, service: `${name}.example` }),
    );
  }
  return { dir, registry: (...args: string[]) => sello(["registry", ...args, "--dir", "."], { cwd: dir }) };
}

const ending = (code: number, text: string) => ({
  code,
  [code === 0 ? "stdout" : "stderr"]: expect.stringContaining(text),
});

test("two processes add at once, a key is revoked, and an edit by hand holds only once it is signed", async () => {
  const { dir, registry } = await directory();
  expect(
    await Promise.all([registry("add", "shop.pub.json"), registry("add", "bank.pub.json")]),
  ).toMatchObject([
    ending(0, "lists shop-1 as a key of shop.example"),
    ending(0, "lists bank-1 as a key of bank.example"),
  ]);
  expect(await registry("revoke", "shop-1", "--at", "2026-06-01 14:00 +02:00")).toMatchObject(
    ending(0, "revokes shop-1 from 2026-06-01T12:00:00Z"),
  );

  appendFileSync(join(dir, "registry.json"), "\r\n");
  expect(await registry("verify")).toMatchObject(ending(3, "new line endings"));
  expect(await registry("sign")).toMatchObject(ending(0, "2 keys, 1 revoked"));
  const { keys } = JSON.parse((await registry("verify", "--json")).stdout);
  expect(keys.map(({ kid, revokedAt }) => [kid, revokedAt]).sort()).toEqual([
    ["bank-1", undefined],
    ["shop-1", "2026-06-01T12:00:00Z"],
  ]);
});

test("a key is not registered under another identifier than it signs with", async () => {
  const { dir, registry } = await directory();
  expect(await registry("add", "shop.pub.json", "--service", "bank.example")).toMatchObject(
    ending(2, "signs as shop.example"),
  );
  expect(existsSync(join(dir, "registry.json"))).toBe(false);
});

test("a registry that is down could not be checked, and one at a URL cannot be edited", async () => {
  const { registry } = await directory();
  const url = `${await serve((_, res) => res.writeHead(503).end())}/registry.json`;
  expect(await registry("verify", url)).toMatchObject(ending(4, "answered 503"));
  expect(await registry("revoke", "shop-1", "--registry", url)).toMatchObject(ending(2, "is a URL"));
});

test("a revocation with no time given voids nothing that was logged before the command", async () => {
  const { dir, registry } = await directory();
  await registry("add", "shop.pub.json");
  const command = new Command();
  define(command);
  vi.useFakeTimers({ toFake: ["Date"], now: Date.parse("2026-06-01T12:00:00.900Z") });
  const printed = vi.spyOn(console, "log").mockImplementation(() => {});
  onTestFinished(() => void vi.useRealTimers().restoreAllMocks());
  await command.parseAsync(["shop-1", "--dir", dir], { from: "user" });
  expect(printed).toHaveBeenCalledWith(expect.stringContaining("from 2026-06-01T12:00:01Z"));
});
