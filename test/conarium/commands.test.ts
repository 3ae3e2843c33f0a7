import { join } from "node:path";
import { expect, test } from "vitest";
import { openChain } from "../../src/conarium/index.ts";
import { generateKey, writeKeyFiles } from "../../src/identity/key-file.ts";
import { sello } from "../support/processes.ts";
import { tempDir } from "../support/temp-dir.ts";
import { access, save } from "./chains.ts";

async function gateway() {
  const cwd = tempDir();
  const key = join(cwd, ".sello/service.key.json");
  await writeKeyFiles(key, generateKey("service"));
  const chain = await openChain({ path: join(cwd, "chain.jsonl"), key });
  const receipt = await chain.append(access());
  await chain.close();
  return { cwd, receipt, run: (line: string) => sello(["conarium", ...line.split(" ")], { cwd }) };
}

test("an operator exports a key and declares coverage, and an auditor verifies both", async () => {
  const { run } = await gateway();
  const [exported, declared] = await Promise.all([
    run("pubkey gateway.pem"),
    run("declare chain.jsonl --scope public.orders,public.users --expect-seq-from 1 --out coverage.json"),
  ]);
  expect(exported.code).toBe(0);
  expect(declared.stdout).toContain("access NOT RECORDED  public.users");
  const [verified, covered] = await Promise.all([
    run("verify chain.jsonl --pubkey gateway.pem --strict --expect-count 1"),
    run("coverage coverage.json --pubkey gateway.pem --receipts chain.jsonl --json"),
  ]);
  expect(verified).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^ok: 1 receipt verified/),
    stderr: "",
  });
  expect(JSON.parse(covered.stdout)).toMatchObject({ ok: true, complete: true });
});

test("a failure has Conarium's exit code and JSON, and a receipt's text cannot act on the terminal", async () => {
  const { run, cwd, receipt } = await gateway();
  save([{ ...receipt, sig: { alg: "Ed25519", keyId: "\u001b[2J\u202e" } }], "bad.jsonl", cwd);
  const [bad, usage] = await Promise.all([
    run("verify bad.jsonl --pubkey .sello/service.pub.json --json"),
    run("verify chain.jsonl --expect-count many --json"),
  ]);
  expect([bad.code, usage.code]).toEqual([13, 2]);
  expect(JSON.parse(bad.stdout)).toMatchObject({ ok: false, code: 13, index: 0, file: "bad.jsonl" });
  expect(JSON.parse(usage.stdout)).toMatchObject({ ok: false, code: 2 });
  for (const active of ["\u001b", "\u202e"]) expect(bad.stdout + bad.stderr).not.toContain(active);
});
