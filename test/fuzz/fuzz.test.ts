import { expect, test } from "vitest";
import { randomFor } from "./random.ts";
import { fuzz, type Plan, type Tally } from "./run.ts";

const targetsFrom = new URL("faulty-targets.ts", import.meta.url).href;

async function talliesOf(plan: Partial<Plan>) {
  const tallies: Tally[] = [];
  for await (const tally of fuzz(plan)) tallies.push(tally);
  return tallies;
}

test("no parser crashes on a mutated input, hangs on it or wrongly accepts it", async () => {
  const tallies = await talliesOf({ seed: Number(process.env.SELLO_TEST_SEED ?? 1), inputs: 12_000 });
  expect(tallies.filter(({ findings }) => findings.length > 0)).toEqual([]);
  expect(tallies.reduce((sum, { inputs }) => sum + inputs, 0)).toBeGreaterThanOrEqual(12_000);
  // A target that accepts nothing has put nothing to its oracle.
  expect(tallies.filter(({ accepted }) => accepted === 0)).toEqual([]);
}, 180_000);

test.each([
  ["throws", /SyntaxError/, {}],
  ["accepts", /it is false that it is valid/, {}],
  ["loops", /over 300 ms of CPU time/, { maxCpuMs: 300 }],
  ["waits", /ended with code 13/, {}],
  ["grows", /over 400 MiB/, { maxMemoryMib: 400, maxCpuMs: 60_000 }],
])("a parser that %s is found, with the number of its input", async (only, problem, caps) => {
  const [{ findings }] = await talliesOf({ targetsFrom, only, inputs: 100, ...caps });
  const digits = Array.from({ length: 100 }, (_, index) => randomFor(1, index).below(10));
  expect(findings[0]).toEqual({ index: digits.indexOf(0), problem: expect.stringMatching(problem) });
});
