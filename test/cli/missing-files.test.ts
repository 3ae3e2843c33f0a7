import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { setUp } from "../evidence/directory.ts";
import { sello } from "../support/processes.ts";
import { tempDir } from "../support/temp-dir.ts";

test("someone with only evidence is told whom to ask for each file, until it verifies", async () => {
  const { dir, run, notary, token } = await setUp();
  await notary.wrap("greet", () => "hi")(null, { token });
  await notary.flush();
  const folder = tempDir();
  const evidence = join(folder, "evidence.json");
  await run("evidence", "--all", "--out", evidence);
  const verify = () => sello(["verify", evidence, "--dir", folder]);
  for (const [name, advice] of [
    ["log.policy", /ask the log's operator for one and name it with --policy/],
    ["root.pub.json", /get it from the root/],
    ["registry.json", /get it from its keeper/],
    ["registry.json.sig", /get it with the registry from its keeper/],
  ] as const) {
    expect(await verify()).toMatchObject({ code: 2, stderr: expect.stringMatching(advice) });
    copyFileSync(join(dir, name), join(folder, name));
  }
  expect((await verify()).code).toBe(0);
});

test("an issuer without the owner's key is sent to the owner for it", async () => {
  const dir = tempDir();
  await sello(["keygen", "issuer", "--dir", dir]);
  expect(await sello(["token", "issue", "--dir", dir])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/no owner key at .*; get it from the owner/),
  });
});
