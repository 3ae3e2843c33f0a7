import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { servedLog } from "../support/logs.ts";
import { testNotary } from "../support/notaries.ts";
import { sello, startSello } from "../support/processes.ts";

test("--follow prints each call once, under the references that an issuer recorded", async () => {
  const { dir, notary } = await testNotary({ log: await servedLog() });
  const record = join(dir, "references");
  const issued = await sello(["token", "issue", "--dir", dir, "--sub", "billing", "--record", record]);
  const call = (action: string) =>
    notary.wrap(action, () => "done")("input", { token: issued.stdout.trim() });
  await call("first");
  const follower = startSello(["reconstruct", "--dir", dir, "--token-file", "-", "--follow", "--jsonl"], {
    input: readFileSync(record, "utf8"),
  });
  await follower.printed(/"first"/);
  await call("second");
  await follower.printed(/"second"/);
  const { code, stdout } = await follower.kill("SIGINT");
  expect(code).toBe(0);
  expect(
    stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line)),
  ).toMatchObject([
    { agent: "billing", actionType: "first" },
    { agent: "billing", actionType: "second" },
  ]);
});

test("--follow takes up tokens that come after it has begun, and outlives a half-written file", async () => {
  const { dir, notary, issue } = await testNotary({ log: await servedLog() });
  const call = (action: string, token: string) => notary.wrap(action, () => "done")("input", { token });
  const [file, early, late] = [join(dir, "token.jwt"), issue(), issue()];
  writeFileSync(file, early);
  await call("first", early);
  const follower = startSello(["reconstruct", "--dir", dir, "--follow", "--jsonl"]);
  await follower.printed(/"first"/);
  writeFileSync(file, late.slice(0, 40));
  await call("second", early);
  await follower.printed(/"second"/);
  await call("third", early);
  await follower.printed(/"third"/);
  writeFileSync(file, late);
  await call("fourth", late);
  await follower.printed(/"fourth"/);
  await call("fifth", early);
  await follower.printed(/"fifth"/);
  const { code, stdout, stderr } = await follower.kill("SIGINT");
  expect([code, stdout.trim().split("\n").length]).toEqual([0, 5]);
  expect(stderr).toContain("no new token is being taken");
}, 60_000);
