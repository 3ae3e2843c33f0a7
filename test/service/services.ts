import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { onTestFinished } from "vitest";
import { FROM_SOURCE } from "../support/processes.ts";

type Options = { env?: Record<string, string>; maxFileBlocks?: number };

/** Runs service-process.ts on a `testDirectory`. `ask` gives "done", a refusal's code, or "died". */
export async function startService({ dir, token }: { dir: string; token: string }, options: Options = {}) {
  const { env, maxFileBlocks = "unlimited" } = options;
  const node = [process.execPath, ...FROM_SOURCE, join(import.meta.dirname, "service-process.ts")];
  // Under a limit, tsx would leave cut-off files in the cache that other tests read.
  const cache = maxFileBlocks === "unlimited" ? {} : { TSX_DISABLE_CACHE: "1" };
  const child = spawn("sh", ["-c", `ulimit -f ${maxFileBlocks} && exec "$@"`, "sh", ...node], {
    env: { PATH: process.env.PATH, SELLO_DIR: dir, TOKEN: token, ...cache, ...env },
  });
  const output = { stderr: "" };
  child.stderr.on("data", (text) => {
    output.stderr += text;
  });
  child.stdin.on("error", () => {});
  const exited = once(child, "close");
  const kill = () => (child.kill("SIGKILL") ? exited : undefined);
  onTestFinished(async () => void (await kill()));

  const waiting = new Map<string, (answer: string) => void>();
  const lines = createInterface(child.stdout).on("line", (line) => {
    const [, answer, asked] = /^(\S+) (.*);$/.exec(line) ?? [];
    waiting.get(asked)?.(answer);
  });
  await Promise.race([once(lines, "line"), exited.then(() => Promise.reject(new Error(output.stderr)))]);
  const ask = (line: string) =>
    new Promise<string>((resolve) => {
      waiting.set(line, resolve);
      exited.then(() => resolve("died"));
      child.stdin.write(`${line}\n`);
    });
  return { child, output, exited, kill, ask };
}

/** The ids of the payments that really happened. */
export function effectsIn(dir: string) {
  const path = join(dir, "effects");
  return existsSync(path) ? readFileSync(path, "utf8").split("\n").filter(Boolean) : [];
}
