import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { setUp } from "../evidence/directory.ts";
import { otlp, tool } from "./accounts.ts";

const NAME = "\x1b[2Jrefund";

test("the exit code tells a claim from a doubt, a bad file and a log that cannot be reached", async () => {
  const { dir, save, run } = await setUp();
  save("trace.json", JSON.stringify(otlp(tool(10, { name: NAME }))));
  save("broken.json", "{\x1b[2J");
  // The same log, at a path where its own server has nothing.
  save(
    "moved.policy",
    readFileSync(join(dir, "log.policy"), "utf8").replace(/(http:\/\/127\.0\.0\.1:\d+)\/api/, "$1/moved"),
  );
  const runs = await Promise.all([
    run("diverge", "trace.json"),
    run("diverge", "trace.json", "--tool", NAME),
    run("diverge", "trace.json", "--tool", NAME, "--policy", "moved.policy"),
    run("diverge", "broken.json"),
    run("diverge", "trace.json", "--from", "2026-01-02", "--to", "2026-01-01"),
  ]);
  expect(runs.map(({ code, stdout, stderr }) => [code, stdout + stderr])).toEqual([
    [0, expect.stringMatching(/\[no-receipts\].*No divergence found where it can be told/s)],
    [3, expect.stringContaining("\\u001b[2Jrefund: there is no receipt")],
    [4, expect.stringMatching(/\[lookup-incomplete\].*could not be checked/s)],
    [2, expect.stringMatching(/broken\.json is not JSON.*\[trace-malformed\]/)],
    [2, expect.stringContaining("--from must be before --to")],
  ]);
  expect(runs.map(({ stdout, stderr }) => stdout + stderr).join()).not.toContain("\x1b");
});
