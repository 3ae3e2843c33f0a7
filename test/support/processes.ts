import { spawn } from "node:child_process";
import { join } from "node:path";
import { onTestFinished } from "vitest";

/** Arguments that make Node run the TypeScript sources, so that no test depends on a build. */
export const FROM_SOURCE = ["--import", import.meta.resolve("tsx"), "--conditions=sello-source"];
export const CLI = join(import.meta.dirname, "../../cli/main.ts");

type Options = { cwd?: string; env?: Record<string, string>; input?: string; compiled?: boolean };

/** Runs a TypeScript program in a process of its own, which is killed when the current test ends. */
export function startProgram(file: string, args: string[] = [], { cwd, env, input, compiled }: Options = {}) {
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("SELLO_"));
  const child = spawn(process.execPath, [...(compiled ? [] : FROM_SOURCE), file, ...args], {
    cwd,
    env: { ...Object.fromEntries(inherited), ...env },
  });
  if (input !== undefined) child.stdin.end(input);
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      output[stream] += text;
    });
  }
  const exited = new Promise<{
    code: number | null;
    stdout: string;
    stderr: string;
  }>((resolve) => child.on("close", (code) => resolve({ code, ...output })));
  const kill = (signal: NodeJS.Signals = "SIGKILL") => {
    child.kill(signal);
    return exited;
  };
  /** Resolves with the match once the program has printed it, on either stream. */
  const printed = (pattern: RegExp) =>
    new Promise<RegExpMatchArray>((resolve, reject) => {
      const look = () => {
        const match = `${output.stdout}\n${output.stderr}`.match(pattern);
        if (match) resolve(match);
      };
      child.stdout.on("data", look);
      child.stderr.on("data", look);
      look();
      exited.then(() => reject(new Error(`ended before printing ${pattern}:\n${output.stderr}`)));
    });
  onTestFinished(async () => {
    await kill();
  });
  return { child, output, exited, kill, printed };
}

export const startSello = (args: string[], options?: Options) => startProgram(CLI, args, options);

/** Runs the `sello` command to its end. */
export const sello = (args: string[], options?: Options) =>
  startSello(args, { input: "", ...options }).exited;
