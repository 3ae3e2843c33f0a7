import { copyFileSync, existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { sello } from "../support/processes.ts";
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

  const evidence = JSON.parse(readFileSync(join(cwd, "evidence.json"), "utf8"));
  for (const [change, code] of [
    [{ index: 0 }, 3],
    [{ log: "https://other.test/api" }, 4],
  ] as const) {
    const receipts = [{ ...evidence.receipts[0], ...change }];
    writeFileSync(join(cwd, "evidence.json"), JSON.stringify({ ...evidence, receipts }));
    expect(await verify()).toMatchObject({ code, stdout: expect.not.stringContaining("payments.refund") });
  }
});

test("evidence is never empty, never the whole trail unasked, and never overwrites", async () => {
  const { run, dir, rows } = await trail();
  const [none, wide, misspelt] = await Promise.all([
    run("evidence"),
    run("evidence", "--since", "1d"),
    run("evidence", "--action", "paymnets"),
  ]);
  expect(none).toMatchObject({ code: 2, stderr: expect.stringContaining("choose the receipts") });
  expect(wide).toMatchObject({ code: 2, stderr: expect.stringContaining("--all") });
  expect(misspelt).toMatchObject({ code: 2, stderr: expect.stringContaining("orders.create") });
  expect(existsSync(join(dir, "evidence.json"))).toBe(false);

  const [all, named, over] = await Promise.all([
    run("evidence", "--all"),
    run("evidence", `${rows[0].log}#${rows[0].index}`, "-o", "one.json"),
    run("evidence", "--all", "-o", "token.jwt"),
  ]);
  expect(all.stdout).toContain("Wrote 2 receipts");
  expect(named.stdout).toContain("Wrote 1 receipt");
  expect(over).toMatchObject({ code: 2, stderr: expect.stringContaining("file-exists") });
});
