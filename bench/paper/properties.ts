import { spawnSync } from "node:child_process";

export const PROPERTY_TESTS = "test/properties.test.ts";

export interface PropertyTest {
  title: string;
  passed: boolean;
}

/** Runs the tests whose titles begin with P1 to P4. */
export function runPropertyTests(): PropertyTest[] {
  const vitest = ["node_modules/vitest/vitest.mjs", "run", PROPERTY_TESTS, "--reporter=json"];
  const { stdout } = spawnSync(process.execPath, vitest, { encoding: "utf8" });
  const results: { title: string; status: string }[] = JSON.parse(stdout).testResults[0].assertionResults;
  return results
    .filter(({ title }) => /^P\d/.test(title))
    .map(({ title, status }) => ({ title, passed: status === "passed" }));
}
