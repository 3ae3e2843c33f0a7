import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { httpLog } from "../../src/client/http-log.ts";
import { generateKey, readPublicKey, writeKeyFiles } from "../../src/identity/key-file.ts";
import { originOf } from "../../src/receipt/log-url.ts";
import { formatVkey, noteKey } from "../../src/tlog/note-key.ts";
import { parsePolicy } from "../../src/tlog/policy.ts";
import { LOG_URL } from "../log/fixtures.ts";
import { CLI, startProgram } from "../support/processes.ts";
import { tempDir } from "../support/temp-dir.ts";
import { startRelay } from "./relay.ts";

/** A built `cli/main.js`, which starts several times faster than the sources. */
const BUILT_CLI = process.env.SELLO_FAULTS_CLI;

export interface Layout {
  /** Where the logs' one store is. */
  store: string;
  logs: number;
  witnesses: number;
  /** Runs the logs from `broken-log.ts`, with this taken out. */
  without?: "durability" | "compare-and-swap";
}

/** Log processes on one store, and witness processes, of which the first audits and most make a quorum. */
export async function startNetwork(layout: Layout) {
  const dir = tempDir();
  const sello = (args: string[]) =>
    startProgram(BUILT_CLI ?? CLI, [...args, "--dir", dir], { compiled: !!BUILT_CLI });
  async function makeKey(role: "log" | "witness", name: string, kid: string) {
    const path = await writeKeyFiles(join(dir, `${name}.key.json`), generateKey(role, { kid }));
    return formatVkey(noteKey(kid, role, (await readPublicKey(path, role)).publicKey));
  }

  const startLog = () =>
    layout.without
      ? startProgram(join(import.meta.dirname, "broken-log.ts"), [layout.without, dir, layout.store])
      : sello(["log", "serve", "--open", "--bits", "10", "--port", "0", "--store", layout.store]);
  const logs = await Promise.all(Array.from({ length: layout.logs }, () => killable(startLog)));
  const endpoints = logs.map(({ url }) => `${url}${new URL(LOG_URL).pathname}`);
  const lines = [`log ${await makeKey("log", "log", originOf(LOG_URL))} ${endpoints[0]}`];
  const names = Array.from({ length: layout.witnesses }, (_, i) => `w${i + 1}`);
  const witnesses: typeof logs = [];
  for (const name of names) {
    const files = ["--witness-key", join(dir, `${name}.key.json`), "--store", join(dir, name)];
    const mode = name === "w1" ? ["--audit"] : [];
    const witness = await killable(() => sello(["witness", "serve", "--port", "0", ...mode, ...files]));
    witnesses.push(witness);
    lines.push(`witness ${name} ${await makeKey("witness", name, `witness.test/${name}`)} ${witness.url}`);
  }
  lines.push(`group most ${Math.floor(names.length / 2) + 1} ${names.join(" ")}`, "quorum most\n");
  writeFileSync(join(dir, "log.policy"), lines.join("\n"));
  await Promise.all([...witnesses, ...logs].map((server) => server.start()));

  return {
    logs,
    witnesses,
    clients: endpoints.map((endpoint) => httpLog({ endpoint })),
    trusted: parsePolicy(lines.join("\n")).logs[0],
    audit: () => sello(["log", "audit"]).exited,
  };
}

/** A server that keeps its URL through restarts. */
async function killable(launch: () => ReturnType<typeof startProgram>) {
  const relay = await startRelay();
  const lives: ReturnType<typeof startProgram>[] = [];
  return {
    url: `http://${relay.address}`,
    pid: () => lives.at(-1).child.pid,
    /** All that it has printed, in every life. */
    said: () => lives.map(({ output }) => output.stdout + output.stderr).join(""),
    /** The lives that ended by anything but our kill. */
    crashes: () =>
      lives.filter(({ child }) => !child.killed && (child.exitCode ?? child.signalCode) !== null),
    async start() {
      const life = launch();
      lives.push(life);
      const [, port] = await life.printed(/listening on http:\/\/127\.0\.0\.1:(\d+)\D/);
      relay.target = { host: "127.0.0.1", port: Number(port) };
      life.exited.then(() => {
        if (lives.at(-1) === life) relay.target = undefined;
      });
    },
    async kill() {
      relay.target = undefined;
      await lives.at(-1).kill("SIGKILL");
    },
  };
}
