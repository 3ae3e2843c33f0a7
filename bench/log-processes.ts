// Real `sello log serve` and `sello witness serve` processes on loopback, for the sections that load a log.
import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { extname, join } from "node:path";
import type { SigningKey } from "../src/crypto/signing-key.ts";
import { generateKey, readPublicKey, readSigningKey, writeKeyFiles } from "../src/identity/key-file.ts";
import { addToRegistry } from "../src/identity/registry-edit.ts";
import { originOf } from "../src/receipt/log-url.ts";
import { formatVkey, type NoteRole, noteKey } from "../src/tlog/note-key.ts";
import { parsePolicy, type TrustedLog } from "../src/tlog/policy.ts";

export const LOG_URL = "https://log.example/api";

export interface Server {
  child: ChildProcess;
  url: string;
  stop(): Promise<unknown>;
}

/** Forks a module, named from this folder, that sends its URL and ends when its parent lets go. */
export async function startServer(module: string, args: string[]): Promise<Server> {
  const path = join(import.meta.dirname, `${module}${extname(import.meta.filename)}`);
  const child = fork(path, args, { stdio: ["ignore", "ignore", "inherit", "ipc"] });
  const exited = once(child, "exit");
  const [message] = await Promise.race([once(child, "message"), exited]);
  if (!message?.url) throw new Error(`${module} ${args.slice(0, 2).join(" ")} did not start`);
  return {
    child,
    url: message.url,
    stop() {
      if (child.connected) child.disconnect();
      return exited;
    },
  };
}

/** A scratch folder, with a registry of the one service whose key `use` gets. */
export async function withRegistry<T>(use: (dir: string, service: SigningKey) => Promise<T>): Promise<T> {
  const dir = mkdtempSync(join(tmpdir(), "sello-bench-"));
  try {
    const [root, service] = [join(dir, "root.key.json"), join(dir, "service.key.json")];
    await writeKeyFiles(root, generateKey("root", {}));
    await writeKeyFiles(service, generateKey("service", { service: "pay.example" }));
    await addToRegistry(
      join(dir, "registry.json"),
      await readSigningKey(root, "root"),
      "pay.example",
      await readPublicKey(service, "service"),
    );
    return await use(dir, await readSigningKey(service, "service"));
  } finally {
    rmSync(dir, { recursive: true });
  }
}

export interface Site {
  log: TrustedLog;
  /** Starts one more process of the log. Unless it is `open`, it checks every signature. */
  startLog(store: string, admits?: "open"): Promise<Server>;
}

/** A new log's key and three plain witnesses, of which two make the quorum. All is stopped after `use`. */
export async function withWitnesses<T>(dir: string, use: (site: Site) => Promise<T>): Promise<T> {
  const run = mkdtempSync(join(dir, "run-"));
  const policy = join(run, "log.policy");
  const servers: Server[] = [];
  async function serve(role: NoteRole, name: string, ...args: string[]): Promise<Server> {
    const files = ["--dir", dir, "--policy", policy, `--${role}-key`, join(run, `${name}.key.json`)];
    const server = await startServer("../cli/main", [role, "serve", "--port", "0", ...files, ...args]);
    servers.unshift(server);
    return server;
  }
  async function makeKey(role: NoteRole, name: string, kid: string): Promise<string> {
    const path = await writeKeyFiles(join(run, `${name}.key.json`), generateKey(role, { kid }));
    return formatVkey(noteKey(kid, role, (await readPublicKey(path, role)).publicKey));
  }
  async function startWitness(name: string): Promise<string> {
    const vkey = await makeKey("witness", name, `witness.example/${name}`);
    return `witness ${name} ${vkey} ${(await serve("witness", name, "--store", join(run, name))).url}\n`;
  }

  try {
    const logLine = `log ${await makeKey("log", "log", originOf(LOG_URL))}\n`;
    writeFileSync(policy, `${logLine}quorum none\n`);
    const witnesses = await Promise.all(["w1", "w2", "w3"].map(startWitness));
    const text = `${logLine}${witnesses.join("")}group most 2 w1 w2 w3\nquorum most\n`;
    writeFileSync(policy, text);
    return await use({
      log: parsePolicy(text).logs[0] as TrustedLog,
      startLog: (store, admits) =>
        serve("log", "log", "--store", store, admits ? "--open" : "--quota=1000000000"),
    });
  } finally {
    for (const server of servers) await server.stop();
  }
}

/** Without the store's mapped pages, which are the system's cache and grow with the log. It needs Linux. */
export function anonymousMebibytes({ child }: Server): number {
  return Number(/RssAnon:\s+(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, "utf8"))?.[1]) / 1024;
}
