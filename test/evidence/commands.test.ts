import { copyFileSync, existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { kidHex } from "../../src/identity/registry.ts";
import { makeEvidence, reconstruct } from "../../src/index.ts";
import { sello } from "../support/processes.ts";
import { withRevocation } from "../support/registries.ts";
import { tempDir } from "../support/temp-dir.ts";
import { setUp } from "./directory.ts";

const REFUND = "payments.refund\u001b[2J";

async function trail() {
  const scene = await setUp();
  for (const action of ["orders.create", REFUND]) await scene.notary.wrap(action, () => "done")({}, scene);
  return { ...scene, rows: await scene.receipts() };
}

test("evidence chosen by a filter verifies in an empty folder, with the log gone", async () => {
  const { run, dir, served } = await trail();
  const made = await run("evidence", "--action", "payments", "--tlog-proof", "proofs");
  expect(made).toMatchObject({ code: 0, stdout: expect.stringContaining("Wrote 1 receipt") });
  expect(statSync(join(dir, "evidence.json")).mode & 0o777).toBe(0o600);
  expect(readdirSync(join(dir, "proofs"))).toEqual([
    expect.stringMatching(/^log\.test%2Fapi-\d+\.tlog-proof$/),
  ]);
  await served.stopServing();
  expect(await run("verify", join("proofs", readdirSync(join(dir, "proofs"))[0]))).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("proof of inclusion"),
  });

  const cwd = tempDir();
  const files = ["evidence.json", "log.policy", "registry.json", "registry.json.sig", "root.pub.json"];
  for (const name of files) copyFileSync(join(dir, name), join(cwd, name));
  const verify = (...flags: string[]) => sello(["verify", "evidence.json", "--dir", ".", ...flags], { cwd });
  const [text, json] = await Promise.all([verify(), verify("--json")]);
  expect(text.code).toBe(0);
  expect(text.stdout).toMatch(
    /payments\.refund\\u001b[\s\S]*1 receipt of 1 call[\s\S]*whose agent[\s\S]*left out/,
  );
  expect(JSON.parse(json.stdout)).toMatchObject({ verdict: "verified", events: [{ actionType: REFUND }] });
  expect(readdirSync(cwd).sort()).toEqual(files);
});

test.each([
  [{ index: 0 }, 3],
  [{ log: "https://other.test/api" }, 4],
])("verify shows nothing of a receipt that was changed to %j, and exits %d", async (change, code) => {
  const { run, save, dir, rows } = await trail();
  const evidence = JSON.parse(Buffer.from(await makeEvidence({ dir }, [rows[1]])).toString());
  save("changed.json", JSON.stringify({ ...evidence, receipts: [{ ...evidence.receipts[0], ...change }] }));
  const { stdout, ...result } = await run("verify", "changed.json");
  expect(result.code).toBe(code);
  expect(stdout).toContain("Not verified");
  expect(stdout).not.toContain("payments.refund");
});

test("evidence is never empty, and never the whole trail unasked", async () => {
  const { run, dir } = await trail();
  const [none, wide, misspelt] = await Promise.all([
    run("evidence"),
    run("evidence", "--since", "1d"),
    run("evidence", "--action", "paymnets"),
  ]);
  expect(none).toMatchObject({ code: 2, stderr: expect.stringContaining("choose the receipts") });
  expect(wide).toMatchObject({ code: 2, stderr: expect.stringContaining("--all") });
  expect(misspelt).toMatchObject({ code: 2, stderr: expect.stringContaining("orders.create") });
  expect(existsSync(join(dir, "evidence.json"))).toBe(false);
});

test("evidence takes all receipts or named ones, and overwrites nothing", async () => {
  const { run, rows } = await trail();
  const [all, named, over] = await Promise.all([
    run("evidence", "--all"),
    run("evidence", `${rows[0].log}#${rows[0].index}`, "-o", "one.json"),
    run("evidence", "--all", "-o", "token.jwt"),
  ]);
  expect(all.stdout).toContain("Wrote 2 receipts");
  expect(named.stdout).toContain("Wrote 1 receipt");
  expect(over).toMatchObject({ code: 2, stderr: expect.stringContaining("file-exists") });
});

test("an old registry undoes no revocation that the store has seen, and verify teaches the store none", async () => {
  const { run, save, dir, rows, token, keys, registry, writeRegistry } = await trail();
  const revoked = withRevocation(registry, kidHex(keys.service.kid), Date.now() - 3_600_000);
  const verdictUnder = async (registry: typeof revoked) =>
    (await reconstruct({ dir, registry, tokens: [token] })).verdict;
  save("evidence.json", await makeEvidence({ dir }, [rows[0]]));
  expect(await verdictUnder(registry)).toBe("verified");
  await writeRegistry(revoked);
  expect((await run("verify", "evidence.json")).code).toBe(3);
  expect(await verdictUnder(registry)).toBe("verified");

  expect(await verdictUnder(revoked)).toBe("found");
  await writeRegistry(registry);
  expect(await run("verify", "evidence.json")).toMatchObject({
    code: 3,
    stdout: expect.stringContaining("key-revoked"),
  });
  await expect(makeEvidence({ dir }, [rows[0]])).rejects.toMatchObject({ code: "key-revoked" });
});
