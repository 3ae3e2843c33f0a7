import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { stripVTControlCharacters } from "node:util";

const LIMIT_MS = 10 * 60_000;

/** `--no` keeps npx to what is installed: a stranger could publish a package called "sello". */
const FUNCTIONS = `set -euo pipefail
npx() { command npx --no -- "$@"; }
npm() { NODE_OPTIONS= command npm "$@"; }
curl() { command curl --noproxy '*' --fail-with-body "$@"; }
jq() { command jq --unbuffered "$@"; }
`;

/** The user's settings would point commands at real keys and stores, and `npm run` adds this checkout's tools. */
const ENV = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^(SELLO_|PG|npm_package)/.test(name)),
  ),
  PATH: process.env.PATH?.replace(/[^:]*node_modules\/\.bin:/g, ""),
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
  npm_config_update_notifier: "false",
};

export interface Place {
  cwd: string;
  env?: NodeJS.ProcessEnv;
}

export interface Started {
  stdout: string;
  /** Fails if the command has ended by itself. */
  stop(): Promise<void>;
}

const groups = new Set<number>();
process.on("exit", () => {
  for (const group of groups) end(group, "SIGKILL");
});
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(130));

function end(group: number, signal: string): void {
  try {
    process.kill(-group, signal);
  } catch {
    // It ended a moment ago.
  }
}

/** Resolves when the command exits with 0 or, given `ready`, when its output matches that. */
export function start(command: string, { cwd, env }: Place, ready?: RegExp): Promise<Started> {
  const child = spawn("bash", ["-c", FUNCTIONS + command], {
    cwd,
    env: { ...ENV, ...env },
    detached: true,
    stdio: ["ignore", "pipe", "pipe"],
  });
  const group = child.pid as number;
  groups.add(group);
  const limit = setTimeout(() => end(group, "SIGKILL"), LIMIT_MS).unref();
  const closed = new Promise((resolve) => child.on("close", resolve));
  let [stdout, all] = ["", ""];
  const failure = (): string =>
    `${command}\nended with ${child.exitCode ?? child.signalCode}:\n${all.slice(-6000)}`;
  async function stop(): Promise<void> {
    assert(groups.has(group), failure());
    end(group, "SIGTERM");
    await closed;
  }
  return new Promise((resolve, reject) => {
    child.stderr.on("data", (text) => (all += text));
    child.stdout.on("data", (text) => {
      stdout += text;
      all += text;
      if (!ready?.test(stdout)) return;
      clearTimeout(limit);
      resolve({ stdout, stop });
    });
    child.on("close", (code) => {
      groups.delete(group);
      clearTimeout(limit);
      if (code === 0 && !ready) resolve({ stdout, stop });
      else reject(new Error(stripVTControlCharacters(failure())));
    });
  });
}

export async function run(command: string, place: Place): Promise<string> {
  return (await start(command, place)).stdout;
}
