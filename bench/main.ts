import { cpus, totalmem } from "node:os";
import { Command, Option } from "commander";
import { writePaper } from "./paper/write.ts";
import { measureSeries, receiptRows, type Series, warmBulkRow } from "./receipts.ts";
import { type Row, rowsTable } from "./row.ts";
import { runScript } from "./script.ts";

/** The paper's §7.1: each N, and how many runs it gets. */
const PLAN = [
  [10, 3],
  [100, 5],
  [1000, 10],
] as const;
const QUICK_RUNS = 3;
/** Each is a script in this folder that prints rows. */
const SCRIPTS = [
  "hashing",
  "startup",
  "mcp",
  "reconstruct",
  "diverge",
  "audit",
  "log",
  "log-scale",
  "postgres",
  "overload",
  "conarium",
];
const SECTIONS = ["receipts", ...SCRIPTS];

const { quick, json, peer, peerHash, peerConarium, only } = new Command("npm run bench --")
  .description("Measures each section, and rewrites paper/ from the first.")
  .addOption(new Option("--only <section...>", "measure only these").choices(SECTIONS))
  .option("--quick", "only receipts, at N = 1,000, and without writing paper/")
  .option("--json", "print JSON")
  .option("--peer <command>", "the reference implementation's benchmark, to run in alternation")
  .option("--peer-hash <module#export>", "its function from a value to canonical JSON bytes")
  .option("--peer-conarium <script>", "the Conarium reference's conarium-verify, to run in alternation")
  .parse()
  .opts<{
    quick?: boolean;
    json?: boolean;
    peer?: string;
    peerHash?: string;
    peerConarium?: string;
    only?: string[];
  }>();

const { node, v8 } = process.versions;
const machine = `${cpus().length} cores of ${cpus()[0]?.model.trim()}, ${Math.round(totalmem() / 2 ** 30)} GiB, ${process.platform} ${process.arch}, Node ${node} (V8 ${v8})`;
const rows: Row[] = [];
let steady: Series | undefined;
for (const section of quick ? ["receipts"] : (only ?? SECTIONS)) {
  console.error(`measuring ${section}`);
  if (section !== "receipts") {
    const itsPeer = { hashing: peerHash, conarium: peerConarium }[section];
    rows.push(...runScript<Row[]>(section, ...(itsPeer ? [itsPeer] : [])));
    continue;
  }
  const series = quick
    ? [measureSeries(1000, QUICK_RUNS, peer)]
    : PLAN.map(([n, runs]) => measureSeries(n, runs, peer));
  steady = series.at(-1) as Series;
  rows.push(...receiptRows(steady));
  if (quick) continue;
  rows.push(warmBulkRow(steady));
  await writePaper(series, machine);
}
console.log(
  json
    ? JSON.stringify({ machine, ...steady?.ours, peer: steady?.peer, rows }, null, 2)
    : `${machine}\n\n${rowsTable(rows)}`,
);
