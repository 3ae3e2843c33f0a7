import { execFileSync } from "node:child_process";
import { extname, join } from "node:path";

/** Runs one of this folder's scripts in a new process, so that no run warms another, and parses what it prints. */
export function runScript<Result>(name: string, ...args: string[]): Result {
  const path = join(import.meta.dirname, `${name}${extname(import.meta.filename)}`);
  const output = execFileSync(process.execPath, [...process.execArgv, "--expose-gc", path, ...args], {
    encoding: "utf8",
    stdio: ["ignore", "pipe", "inherit"],
  });
  return JSON.parse(output);
}
