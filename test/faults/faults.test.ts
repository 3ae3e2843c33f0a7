import { expect, test } from "vitest";
import { runFaults } from "./harness.ts";

const kills = Number(process.env.SELLO_FAULTS_KILLS ?? 7);

test.for([
  { store: "LMDB", logs: 2 },
  { store: "PostgreSQL", logs: 3 },
] as const)(
  "$logs log processes on $store keep their word through kills and a full disk",
  { timeout: 180_000 + kills * 10_000 },
  async (layout, context) => {
    const { done, wrong } = await runFaults(context, { ...layout, witnesses: 3, kills });
    console.log(layout.store, done);
    expect(wrong).toEqual({
      lost: 0,
      doubled: 0,
      forked: 0,
      falsehoods: [],
      alarm: undefined,
      audit: "passed",
    });
    expect(done.logKills + done.witnessKills).toBeGreaterThanOrEqual(kills);
    expect(Math.min(done.fullDisks, done.lookups, done.checkpoints)).toBeGreaterThan(0);
  },
);
