import { cpus, totalmem } from "node:os";
import { Command, Option } from "commander";
import { messageOf } from "../src/error.ts";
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

const program = new Command("npm run bench -s --")
  .description("Measures each section, and rewrites paper/ from the first.")
  .addOption(new Option("--only <section...>", "measure only these").choices(SECTIONS).conflicts("quick"))
  .option("--quick", "only receipts, at N = 1,000, and without writing paper/")
  .option("--json", "print JSON")
  .option("--peer <command>", "the reference implementation's benchmark, to run in alternation")
  .option("--peer-hash <module#export>", "its function from a value to canonical JSON bytes")
  .option("--peer-conarium <script>", "the Conarium reference's conarium-verify, to run in alternation")
  .parse();
const { quick, json, peer, peerHash, peerConarium, only } = program.opts<{
  quick?: boolean;
  json?: boolean;
  peer?: string;
  peerHash?: string;
  peerConarium?: string;
  only?: string[];
}>();
const sections = quick ? ["receipts"] : (only ?? SECTIONS);
const peers: Record<string, string | undefined> = {
  receipts: peer,
  hashing: peerHash,
  conarium: peerConarium,
};
for (const [section, given] of Object.entries(peers))
  if (given && !sections.includes(section))
    program.error(`error: ${section} has a peer, but is not measured`);

const { node, v8 } = process.versions;
const machine = `${cpus().length} cores of ${cpus()[0]?.model.trim()}, ${Math.round(totalmem() / 2 ** 30)} GiB, ${process.platform} ${process.arch}, Node ${node} (V8 ${v8})`;
const rows: Row[] = [];
let steady: Series | undefined;

async function measureReceipts(): Promise<void> {
  const series = quick
    ? [measureSeries(1000, QUICK_RUNS, peer)]
    : PLAN.map(([n, runs]) => measureSeries(n, runs, peer));
  steady = series.at(-1) as Series;
  rows.push(...receiptRows(steady));
  if (quick) return;
  rows.push(warmBulkRow(steady, peer));
  await writePaper(series, machine);
}

for (const section of sections) {
  console.error(`measuring ${section}`);
  const itsPeer = peers[section];
  try {
    if (section === "receipts") await measureReceipts();
    else rows.push(...runScript<Row[]>(section, ...(itsPeer ? [itsPeer] : [])));
  } catch (thrown) {
    // The other sections' figures are still worth having.
    console.error(`${section} failed: ${messageOf(thrown)}`);
    process.exitCode = 1;
  }
}
console.log(
  json
    ? JSON.stringify({ machine, ...steady?.ours, peer: steady?.peer, rows }, null, 2)
    : `${machine}\n\n${rowsTable(rows)}`,
);
