import { readFileSync } from "node:fs";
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
