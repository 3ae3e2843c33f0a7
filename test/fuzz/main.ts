import { parseArgs } from "node:util";
import { fuzz } from "./run.ts";

// npm run fuzz -- [--seed N] [--inputs N] [--only TARGET [--replay N]]

const text = { type: "string" } as const;
const { only, ...given } = parseArgs({
  options: { seed: text, inputs: text, only: text, replay: text },
}).values;
const numbers = Object.entries({ seed: "1", ...given }).map(([name, value]) => {
  if (!/^\d{1,9}$/.test(value)) throw new Error(`--${name} must be a whole number of up to nine digits`);
  return [name, Number(value)];
});
const plan = { only, ...Object.fromEntries(numbers) };

function printRow({ name, inputs, accepted, cpuMs }: typeof total) {
  const cells = [inputs, `${((100 * accepted) / inputs).toFixed(1)}%`, `${(cpuMs / 1000).toFixed(1)} s`];
  console.log(name.padEnd(18) + cells.map((cell) => String(cell).padStart(10)).join(""));
}

const total = { name: "all", inputs: 0, accepted: 0, cpuMs: 0 };
console.log(`${`seed ${plan.seed}`.padEnd(18)}    inputs  accepted       CPU`);
for await (const tally of fuzz(plan)) {
  printRow(tally);
  for (const key of ["inputs", "accepted", "cpuMs"]) total[key] += tally[key];
  for (const { index, problem } of tally.findings) {
    console.log(`\nFOUND: npm run fuzz -- --seed ${plan.seed} --only ${tally.name} --replay ${index}`);
    console.log(`${problem}\n`);
    process.exitCode = 1;
  }
}
printRow(total);
