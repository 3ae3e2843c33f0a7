import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { type Access, openChain } from "../src/conarium/index.ts";
import { writePublicKeyPem } from "../src/conarium/keys.ts";
import { signingKey } from "../src/crypto/signing-key.ts";
import { type CommandRun, runCommand } from "./command.ts";
import type { Row } from "./row.ts";
import { medianAcross } from "./statistics.ts";

// Times the compiled `sello conarium verify`, start-up included, in alternation with the reference's script.
//
//   npm run build && node dist/bench/conarium.js [PATH/conarium-verify] [--runs 5]

const RECEIPTS = 20_000;
const LONG_RECEIPTS = 200_000;
const IN_FLIGHT = 100;

type Cost = Omit<CommandRun, "stdout" | "stderr">;

const { values, positionals } = parseArgs({
  options: { runs: { type: "string", default: "5" } },
  allowPositionals: true,
});
const [peer] = positionals;
const key = signingKey("gateway-2027");
const scratch = await mkdtemp(join(tmpdir(), "sello-bench-"));
const [chain, array, pem] = [
  join(scratch, "chain.jsonl"),
  join(scratch, "chain.json"),
  join(scratch, "key.pem"),
];

function access(i: number): Access {
  return {
    actor: { id: `analyst-${i % 40}`, assurance: "per-user-token" },
    tool: "query",
    target: "shop",
    args: { sql: `SELECT * FROM orders WHERE id = ${i}` },
    dataRefs: [{ source: "shop", object: `public.table_${i % 30}` }],
    policy: { id: "shop-policy", version: "7" },
    masking: { byClass: i % 3 ? {} : { email: 2 }, rowsReturned: i % 50 },
    disclosed: `rows of ${i}`,
    client: { source: "protocol", name: "desktop", version: "1.4.0" },
  };
}

/** Returns the receipts written a second. */
async function append(count: number): Promise<number> {
  const writer = await openChain({ path: chain, key });
  const start = performance.now();
  for (let done = 0; done < count; done += IN_FLIGHT)
    await Promise.all(Array.from({ length: IN_FLIGHT }, (_, i) => writer.append(access(done + i))));
  await writer.close();
  return count / ((performance.now() - start) / 1000);
}

async function verify(file: string, count: number, program?: string): Promise<Cost> {
  const args = [...(program ? [] : ["conarium", "verify"]), file, "--pubkey", pem, "--json"];
  const { stdout, stderr: _, ...cost } = await runCommand(scratch, args, program);
  if (JSON.parse(stdout).count !== count) throw new Error(`the verifier fell short: ${stdout}`);
  return cost;
}

try {
  await writePublicKeyPem(pem, key);
  const written = await append(RECEIPTS);
  const runs: { ours: Cost; theirs?: Cost }[] = [];
  for (let i = 0; i < Number(values.runs); i++) {
    const ours = await verify(chain, RECEIPTS);
    runs.push(peer ? { ours, theirs: await verify(chain, RECEIPTS, peer) } : { ours });
  }
  const { ours, theirs } = medianAcross(runs);
  const row = (name: string, figure: keyof Cost, unit: string): Row => ({
    name,
    value: ours[figure],
    unit,
    baseline: theirs && { name: "conarium-verify", value: theirs[figure] },
  });

  await append(LONG_RECEIPTS - RECEIPTS);
  await writeFile(array, `[${(await readFile(chain, "utf8")).trimEnd().replaceAll("\n", ",")}]`);
  const long = `… peak memory at ${LONG_RECEIPTS.toLocaleString("en")} receipts`;
  const flat = { unit: "MB", target: { atMost: 1.25 * ours.peakMb } };
  const rows: Row[] = [
    {
      ...row(`\`sello conarium verify\` of ${RECEIPTS.toLocaleString("en")} receipts`, "seconds", "s"),
      target: { ratio: 3 },
    },
    row("… CPU", "cpuSeconds", "s"),
    row("… peak memory", "peakMb", "MB"),
    { name: long, value: (await verify(chain, LONG_RECEIPTS)).peakMb, ...flat },
    { name: `${long}, in one JSON array`, value: (await verify(array, LONG_RECEIPTS)).peakMb, ...flat },
    { name: `Conarium receipts written to disk, ${IN_FLIGHT} in flight`, value: written, unit: "/s" },
  ];
  console.log(JSON.stringify(rows));
} finally {
  await rm(scratch, { recursive: true });
}
