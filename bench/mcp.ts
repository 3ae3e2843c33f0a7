// What notarize adds to an MCP call, with durable writes and publishing to a real log and witness.
import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { makeDevFiles } from "../cli/dev/files.ts";
import { startWitnessProcess } from "../cli/dev/witness-process.ts";
import { listen } from "../src/io/listen.ts";
import { reconstruct } from "../src/owner/index.ts";
import { type Server, startServer } from "./log-processes.ts";
import { CALLERS, type Caller, callMany } from "./mcp-load.ts";
import type { Row } from "./row.ts";
import { medianAcross, percentile, timeEach } from "./statistics.ts";

const IN_FLIGHT = 64;
const SERIAL_CALLS = 200;
const WARM_UP_ROUNDS = 2;
const ROUNDS = 5;
const CALLS = 2000;
const CASES = [
  ["stateless", "sdk", "MCP call, stateless server"],
  ["stateful", "sdk", "MCP call, stateful server"],
  ["stateless", "plain", "MCP call, stateless server, from a minimal HTTP client"],
] as const;

const stops: (() => Promise<unknown>)[] = [];

async function start(module: string, args: string[]): Promise<Server> {
  const server = await startServer(module, args);
  stops.push(server.stop);
  return server;
}

/** `sello log serve` with its registry, and one auditing witness. */
async function startLog(dir: string): Promise<void> {
  const spare = await listen({ fetch: () => new Response() });
  await spare.close();
  const { folder } = await makeDevFiles(dir, spare.port);
  const witness = startWitnessProcess(folder, "w1");
  stops.push(witness.stop);
  const [log, w1] = (await readFile(join(dir, "log.policy"), "utf8")).split("\n");
  const policy = [log, `${w1} ${await witness.url}`, "group auditors 1 w1", "quorum auditors", ""];
  await writeFile(join(dir, "log.policy"), policy.join("\n"));
  const settings = { dir, port: spare.port, "log-key": join(folder, "log.key.json"), quota: 10_000_000 };
  await start("../cli/main", [
    "log",
    "serve",
    ...Object.entries(settings).map(([name, value]) => `--${name}=${value}`),
  ]);
}

interface Side {
  child: ChildProcess;
  caller: Caller;
}

interface Round {
  p50Ms: number;
  callsPerSecond: number;
  serverCpuMsPerCall: number;
}

/** The server's CPU time so far, once it has published everything. */
async function settle({ child }: Side): Promise<number> {
  child.send("settle");
  const [{ pending, cpuMs }] = await once(child, "message");
  if (pending > 0) throw new Error(`${pending} receipts were not published`);
  return cpuMs;
}

async function round(side: Side): Promise<Round> {
  const p50Ms = percentile(await timeEach(SERIAL_CALLS, side.caller.call), 50);
  const cpuBefore = await settle(side);
  const startedAt = performance.now();
  await callMany(side.caller, CALLS, IN_FLIGHT);
  const cpuMs = (await settle(side)) - cpuBefore;
  const callsPerSecond = (CALLS * 1000) / (performance.now() - startedAt);
  return { p50Ms, callsPerSecond, serverCpuMsPerCall: cpuMs / CALLS };
}

interface Comparison {
  bare: Round;
  notarized: Round;
  addedP50Ms: number;
}

async function compare(
  kind: string,
  client: keyof typeof CALLERS,
  dir: string,
  token: string,
): Promise<Comparison> {
  const open = async (args: string[]): Promise<Side> => {
    const { child, url } = await start("mcp-server", args);
    return { child, caller: await CALLERS[client](url, token) };
  };
  const sides = [await open([kind]), await open([kind, dir])] as const;
  const pairs: Comparison[] = [];
  for (let i = 0; i < WARM_UP_ROUNDS + ROUNDS; i++) {
    const [bare, notarized] = [await round(sides[0]), await round(sides[1])];
    pairs.push({ bare, notarized, addedP50Ms: notarized.p50Ms - bare.p50Ms });
  }
  for (const { caller } of sides) await caller.close();
  return medianAcross(pairs.slice(WARM_UP_ROUNDS));
}

// Not the system's temporary folder, which may be in memory, where a durable write costs nothing.
const dir = await mkdtemp(join(process.cwd(), ".sello-bench-"));
try {
  await startLog(dir);
  const token = await readFile(join(dir, "token.jwt"), "utf8");
  const rows: Row[] = [];
  for (const [kind, client, name] of CASES) {
    const { bare, notarized, addedP50Ms } = await compare(kind, client, dir, token);
    const against = (of: keyof Round): Pick<Row, "value" | "baseline"> => ({
      value: notarized[of],
      baseline: { name: "bare", value: bare[of] },
    });
    rows.push(
      { name: `${name}: added at p50`, value: addedP50Ms, unit: "ms", target: { atMost: 2 } },
      { name: `… ${IN_FLIGHT} in flight`, ...against("callsPerSecond"), unit: "/s", target: { ratio: 0.7 } },
      { name: "… the server's CPU, a call", ...against("serverCpuMsPerCall"), unit: "ms" },
    );
  }

  const { verdict, events } = await reconstruct({ dir, tokens: [token] });
  const receipts = events.reduce((sum, { count }) => sum + count, 0);
  const made = CASES.length * (WARM_UP_ROUNDS + ROUNDS) * (SERIAL_CALLS + CALLS);
  if (verdict !== "verified" || receipts !== made)
    throw new Error(`${made} calls left ${receipts} receipts: ${verdict}`);
  console.log(JSON.stringify(rows));
} finally {
  for (const stop of stops.reverse()) await stop();
  await rm(dir, { recursive: true });
}
