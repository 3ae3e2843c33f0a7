import { openSync, writeSync } from "node:fs";
import { inspect } from "node:util";
import { Worker } from "node:worker_threads";
import { SelloError } from "../../src/error.ts";
import { randomFor } from "./random.ts";
import type { Plan, Tally } from "./run.ts";
import type { Target } from "./target.ts";

const MAX_FINDINGS = 3;

const plan: Plan = JSON.parse(process.argv[2]);
const targets: Record<string, Target> = (await import(plan.targetsFrom ?? "./targets.ts")).TARGETS;
const names = plan.only ? [plan.only] : Object.keys(targets);
if (!targets[names[0]]) throw new Error(`the targets are ${Object.keys(targets).join(", ")}`);
const shares = names.reduce((sum, name) => sum + targets[name].share, 0);

// However this process ends, the file says which input it was on.
const progress = openSync("progress", "w");
new Worker(new URL("watchdog.mjs", import.meta.url), { workerData: plan, execArgv: [] }).unref();

async function isAccepted(target: Target, input: unknown) {
  let result: unknown;
  try {
    result = await target.read(input);
  } catch (thrown) {
    if (!(thrown instanceof SelloError && /^[a-z\d]+(-[a-z\d]+)*$/.test(thrown.code))) throw thrown;
  }
  await (result === undefined ? target.refused?.(input) : target.accepted(result, input));
  return result !== undefined;
}

for (const name of names) {
  const target = targets[name];
  const tally: Tally = { name, inputs: 0, accepted: 0, cpuMs: 0, findings: [] };
  const first = plan.replay ?? 0;
  const count = plan.replay === undefined ? Math.ceil((plan.inputs * target.share) / shares) : 1;
  const started = process.cpuUsage();
  for (let index = first; index < first + count && tally.findings.length < MAX_FINDINGS; index++) {
    writeSync(progress, `${name} ${index}`.padEnd(64), 0);
    const input = target.make(randomFor(plan.seed, index));
    if (plan.replay !== undefined) writeSync(2, `${inspect(input, { maxStringLength: null })}\n`);
    tally.inputs++;
    try {
      if (await isAccepted(target, input)) tally.accepted++;
    } catch (thrown) {
      tally.findings.push({ index, problem: inspect(thrown, { depth: 0 }).slice(0, 1500) });
    }
  }
  const { user, system } = process.cpuUsage(started);
  writeSync(1, `${JSON.stringify({ ...tally, cpuMs: Math.round((user + system) / 1000) })}\n`);
}
