import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readOwnerKey, readSigningKey } from "../../src/identity/key-file.ts";
import { parseVkey } from "../../src/tlog/note-key.ts";
import { sello } from "../support/processes.ts";
import { tempDir } from "../support/temp-dir.ts";

test("keygen makes a key in .sello, prints no secret, and never makes it again", async () => {
  const cwd = tempDir();
  const path = join(cwd, ".sello/owner.key.json");
  const made = await sello(["keygen", "owner"], { cwd });
  const text = readFileSync(path, "utf8");
  expect(made).toMatchObject({ code: 0, stderr: "" });
  expect(made.stdout).not.toContain(JSON.parse(text).d);
  expect((await readOwnerKey(path)).publicKey).toHaveLength(32);
  expect(readdirSync(join(cwd, ".sello")).sort()).toEqual([".gitignore", "owner.key.json", "owner.pub.json"]);

  expect(await sello(["keygen", "owner"], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("[file-exists]"),
  });
  expect(readFileSync(path, "utf8")).toBe(text);
});

test("a log's key is named by its URL, and its vkey is printed", async () => {
  const cwd = tempDir();
  const { stdout } = await sello(
    ["keygen", "log", "--url", "https://log.example/api", "--out", "l.key.json"],
    { cwd },
  );
  const { publicKey } = await readSigningKey(join(cwd, "l.key.json"), "log");
  const vkey = parseVkey(stdout.match(/vkey +(\S+)/)[1]);
  expect([vkey.name, vkey.role, ...vkey.publicKey]).toEqual(["log.example/api", "log", ...publicKey]);
});

test.for([
  [["log", "--url", "https://Log.example/api/"], "write https://log.example/api"],
  [["log", "--url", "http://127.0.0.1:7300"], "give its address in the policy"],
  [["witness", "--kid", "my witness"], "holds a space"],
  [["service", "--service", "shop.example "], "begin or end with a space"],
] as const)("keygen %j writes nothing, and says why", async ([args, cause]) => {
  const cwd = tempDir();
  expect(await sello(["keygen", ...args], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(cause),
  });
  expect(readdirSync(cwd)).toEqual([]);
});
