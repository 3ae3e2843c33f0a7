import { spawn } from "node:child_process";
import { once } from "node:events";
import { open, readFile } from "node:fs/promises";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { Hono } from "hono";
import { type Listener, listen } from "../src/io/listen.ts";
import type { Row } from "./row.ts";

const CLI = join(import.meta.dirname, "../cli/main.js");
const REPORT_USAGE = `data:text/javascript,process.on("exit", () => console.error(JSON.stringify(process.resourceUsage())))`;

export interface CommandRun {
  seconds: number;
  cpuSeconds: number;
  peakMb: number;
  stdout: string;
  stderr: string;
}

/** Runs the compiled `sello`, or another Node program, with its output going to a file in `dir`, and throws unless it exits 0. */
export async function runCommand(dir: string, args: readonly string[], program = CLI): Promise<CommandRun> {
  const output = await open(join(dir, "stdout"), "w");
  const start = performance.now();
  // A process inherits its parent's peak memory, so a small one stands between.
  const child = spawn(
    "sh",
    ["-c", '"$@"; exit $?', "sh", process.execPath, "--import", REPORT_USAGE, program, ...args],
    {
      stdio: ["ignore", output.fd, "pipe"],
    },
  );
  const [stderr, [code]] = await Promise.all([
    text(child.stderr as NodeJS.ReadableStream),
    once(child, "close"),
  ]);
  const seconds = (performance.now() - start) / 1000;
  await output.close();
  if (code !== 0) throw new Error(`${program} ${args[0]} exited ${code}: ${stderr}`);
  const usage: NodeJS.ResourceUsage = JSON.parse(stderr.trimEnd().split("\n").at(-1) as string);
  return {
    seconds,
    cpuSeconds: (usage.userCPUTime + usage.systemCPUTime) / 1e6,
    peakMb: (usage.maxRSS * 1024) / 1e6,
    stdout: await readFile(join(dir, "stdout"), "latin1"),
    stderr,
  };
}

export function commandRows(name: string, run: CommandRun, limits?: { seconds: number; mb: number }): Row[] {
  return [
    { name, value: run.seconds, unit: "s", target: limits && { atMost: limits.seconds } },
    { name: "… CPU", value: run.cpuSeconds, unit: "s" },
    { name: "… peak memory", value: run.peakMb, unit: "MB", target: limits && { atMost: limits.mb } },
  ];
}

export function serveFolder(folder: string): Promise<Listener> {
  return listen(new Hono().get("*", async (c) => c.body(await readFile(join(folder, c.req.path)))));
}
