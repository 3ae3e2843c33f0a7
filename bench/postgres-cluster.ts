import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, chownSync, existsSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import pg from "pg";

const DEBIAN_ROOT = "/usr/lib/postgresql";
const run = promisify(execFile);

export const NO_POSTGRES = "PostgreSQL is absent; install Debian's postgresql package";

/** The newest server's programs, if any is installed. */
export function postgresPrograms(): string | undefined {
  return (existsSync(DEBIAN_ROOT) ? readdirSync(DEBIAN_ROOT) : [])
    .sort((a, b) => Number(b) - Number(a))
    .map((version) => join(DEBIAN_ROOT, version, "bin"))
    .find((bin) => existsSync(join(bin, "initdb")));
}

export interface Cluster {
  /** The path of its socket. It listens on no port. */
  socket: string;
  pid(): number;
  /** Makes an empty database, and returns its URL. */
  createDatabase(): Promise<string>;
  /** Runs a statement in the database at `url`. */
  sql(url: string, text: string): Promise<pg.QueryResultRow[]>;
  /** Resolves once it takes connections. */
  start(settings?: Record<string, string>): Promise<void>;
  /** In immediate mode: all that is only in its memory is lost, and the next start recovers. */
  crash(): Promise<void>;
}

/** Makes and starts a throwaway cluster in an empty folder, which the caller removes after `crash`. */
export async function startCluster(folder: string, defaults: Record<string, string> = {}): Promise<Cluster> {
  const bin = postgresPrograms();
  if (!bin) throw new Error(NO_POSTGRES);
  const data = join(folder, "data");
  const idOf = async (flag: string): Promise<number> => Number((await run("id", [flag, "postgres"])).stdout);
  // PostgreSQL will not run as root.
  const user = process.getuid?.() === 0 ? { uid: await idOf("-u"), gid: await idOf("-g") } : undefined;
  mkdirSync(data);
  chmodSync(folder, 0o711);
  if (user) chownSync(data, user.uid, user.gid);
  const options = { ...user, cwd: data };
  await run(
    join(bin, "initdb"),
    ["-D", data, "-U", "postgres", "-A", "trust", "--no-sync", "--no-locale"],
    options,
  );

  const urlOf = (name: string): string => `postgres://postgres@${encodeURIComponent(data)}:5432/${name}`;
  let server: ChildProcess;
  let databases = 0;
  const isRunning = (): boolean => server.exitCode === null && server.signalCode === null;

  const cluster: Cluster = {
    socket: join(data, ".s.PGSQL.5432"),
    pid: () => server.pid as number,
    async createDatabase() {
      const name = `db${++databases}`;
      await cluster.sql(urlOf("postgres"), `CREATE DATABASE ${name}`);
      return urlOf(name);
    },
    async sql(url, text) {
      const client = new pg.Client(url).on("error", () => {});
      await client.connect();
      return (await client.query(text).finally(() => client.end())).rows;
    },
    async start(settings) {
      const all = {
        listen_addresses: "",
        port: "5432",
        unix_socket_directories: data,
        ...defaults,
        ...settings,
      };
      const flags = Object.entries(all).map(([name, value]) => `--${name}=${value}`);
      server = spawn(join(bin, "postgres"), ["-D", data, ...flags], {
        ...options,
        stdio: ["ignore", "ignore", "pipe"],
      });
      let said = "";
      server.stderr?.on("data", (text) => {
        said = `${said}${text}`.slice(-2000);
      });
      while (!(await cluster.sql(urlOf("postgres"), "SELECT 1").catch(() => undefined))) {
        if (!isRunning()) throw new Error(`PostgreSQL did not start:\n${said}`);
        await setTimeout(50);
      }
    },
    async crash() {
      if (!isRunning()) return;
      server.kill("SIGQUIT");
      await once(server, "exit");
    },
  };
  await cluster.start();
  return cluster;
}
