import { expect, test } from "vitest";
import { runFaults } from "./harness.ts";

test.for([
  { store: "LMDB", without: "durability", logs: 1 },
  { store: "PostgreSQL", without: "durability", logs: 1 },
  { store: "LMDB", without: "compare-and-swap", logs: 2 },
  { store: "PostgreSQL", without: "compare-and-swap", logs: 2 },
] as const)(
  "the harness finds lost entries on $store without $without",
  { timeout: 600_000 },
  async (plan, context) => {
    const run = async () => (await runFaults(context, { ...plan, witnesses: 1, kills: 40 })).wrong;
    let wrong = await run();
    // The log's other checks may stop it before anything acknowledged is lost. That fails the run too.
    for (let runs = 1; wrong.lost === 0 && runs < 6; runs++) {
      expect(wrong.alarm).toBeDefined();
      wrong = await run();
    }
    expect(wrong.lost).toBeGreaterThan(0);
    if (plan.without === "durability") expect(wrong.forked).toBeGreaterThan(0);
  },
);
