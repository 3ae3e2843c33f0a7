// How long the command takes to print its help.
import { execFileSync } from "node:child_process";
import { extname, join } from "node:path";
import type { Row } from "./row.ts";
import { percentile, timeEach } from "./statistics.ts";

const main = join(import.meta.dirname, `../cli/main${extname(import.meta.filename)}`);
const time = async (...args: string[]): Promise<number> =>
  percentile(await timeEach(15, () => execFileSync(process.execPath, args)), 50);
const rows: Row[] = [
  {
    name: "`sello --help`",
    value: await time(main, "--help"),
    unit: "ms",
    baseline: { name: "bare Node", value: await time("--eval", "") },
    target: { atMost: 150 },
  },
];
console.log(JSON.stringify(rows));
