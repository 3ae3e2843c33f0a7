import { expect, test } from "vitest";
import { runFaults } from "./harness.ts";

test.for([
  { store: "LMDB", without: "durability", logs: 1 },
  { store: "PostgreSQL", without: "durability", logs: 1 },
  { store: "LMDB", without: "compare-and-swap", logs: 2 },
  { store: "PostgreSQL", without: "compare-and-swap", logs: 2 },
] as const)(
  "the harness finds lost entries on $store without $without",
  { timeout: 180_000 },
  async (plan, context) => {
    const { wrong } = await runFaults(context, { ...plan, witnesses: 1, kills: 40 });
    expect(wrong.lost).toBeGreaterThan(0);
    if (plan.without === "durability") expect(wrong.forked).toBeGreaterThan(0);
  },
);
