import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

export interface Plan {
  seed: number;
  /** Of all the targets together. */
  inputs: number;
  /** For one input. */
  maxCpuMs: number;
  /** For the whole process. */
  maxMemoryMib: number;
  only?: string;
  /** The number of the one input to make, print and try. */
  replay?: number;
  /** A module whose `TARGETS` stand in for the parsers. */
  targetsFrom?: string;
}

export interface Tally {
  name: string;
  inputs: number;
  accepted: number;
  cpuMs: number;
  findings: { index: number; problem: string }[];
}

/** Each target's tally, from a process of its own. A hang, a crash or a cap ends the run, as its last finding. */
export async function* fuzz(plan: Partial<Plan>): AsyncGenerator<Tally> {
  const whole: Plan = { seed: 1, inputs: 1_000_000, maxCpuMs: 2000, maxMemoryMib: 1024, ...plan };
  const cwd = mkdtempSync(join(tmpdir(), "sello-fuzz-"));
  const program = join(import.meta.dirname, "child.ts");
  const child = spawn(
    process.execPath,
    ["--import", import.meta.resolve("tsx"), "--conditions=sello-source", program, JSON.stringify(whole)],
    { cwd, stdio: ["ignore", "pipe", "pipe"] },
  );
  const ended = Promise.all([once(child, "close"), text(child.stderr)]);
  try {
    for await (const line of createInterface(child.stdout)) yield JSON.parse(line);
    const [[code, signal], stderr] = await ended;
    if (whole.replay !== undefined) console.error(stderr);
    if (code === 0) return;
    const progress = join(cwd, "progress");
    if (!existsSync(progress)) throw new Error(`the fuzzer did not start:\n${stderr}`);
    const [name, index] = readFileSync(progress, "utf8").split(" ");
    const problem = `the process ended with ${signal ?? `code ${code}`}: ${stderr.slice(-1500)}`;
    yield { name, inputs: Number(index) + 1, accepted: 0, cpuMs: 0, findings: [{ index: +index, problem }] };
  } finally {
    child.kill("SIGKILL");
    await ended;
    rmSync(cwd, { recursive: true, force: true });
  }
}
