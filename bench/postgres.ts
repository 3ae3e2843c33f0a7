// Witnessed batch appends through real log processes, and what an entry takes on disk.
import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { extname, join } from "node:path";
import { httpLog } from "../src/client/http-log.ts";
import { publish } from "../src/client/publish.ts";
import { utf8 } from "../src/crypto/bytes.ts";
import { randomBytes } from "../src/crypto/primitives.ts";
import type { SigningKey } from "../src/crypto/signing-key.ts";
import { generateKey, readPublicKey, readSigningKey, writeKeyFiles } from "../src/identity/key-file.ts";
import { addToRegistry } from "../src/identity/registry-edit.ts";
import { signEnvelope } from "../src/receipt/envelope.ts";
import { encodeHeader } from "../src/receipt/header.ts";
import { originOf } from "../src/receipt/log-url.ts";
import { formatVkey, type NoteRole, noteKey } from "../src/tlog/note-key.ts";
import { parsePolicy, type TrustedLog } from "../src/tlog/policy.ts";
import { startCluster } from "./postgres-cluster.ts";
import type { Row } from "./row.ts";

const CLI = join(import.meta.dirname, `../cli/main${extname(import.meta.filename)}`);
const LOG_URL = "https://log.example/api";
const ENVELOPE_BYTES = 467;
const BATCH = 2000;
const WRITERS = 6;

/**
 * Each run has a new store, a registry against which every signature is checked, and three plain
 * witnesses of which two make the quorum. The writers verify every proof. PostgreSQL has its defaults.
 */
export async function measurePostgres(entries = 120_000): Promise<Row[]> {
  const dir = mkdtempSync(join(tmpdir(), "sello-bench-"));
  const cluster = await startCluster(dir);
  try {
    const service = await register(dir);
    const batches = Array.from({ length: entries / BATCH }, () => makeBatch(service));
    const [folder, single, shared] = [
      join(dir, "lmdb"),
      await cluster.createDatabase(),
      await cluster.createDatabase(),
    ];
    const onLmdb = await appendRate(dir, folder, 1, batches);
    const onOne = await appendRate(dir, single, 1, batches);
    const onThree = await appendRate(dir, shared, 3, batches);
    const [tables] = await cluster.sql(
      single,
      "SELECT sum(pg_total_relation_size(oid)) AS bytes FROM pg_class WHERE relkind = 'r' AND relnamespace = 'sello_log'::regnamespace",
    );
    const sized = (store: string, bytes: number): Row => ({
      name: `A ${ENVELOPE_BYTES}-byte envelope in ${store}`,
      value: bytes / entries,
      unit: "bytes",
    });
    const [unit, target] = ["/s", { atLeast: 8000 }];
    return [
      {
        name: "Batch appends on PostgreSQL",
        value: onOne,
        unit,
        target,
        baseline: { name: "LMDB", value: onLmdb },
      },
      {
        name: "The same, through three processes",
        value: onThree,
        unit,
        baseline: { name: "one", value: onOne },
      },
      sized("PostgreSQL", Number(tables?.bytes)),
      sized("LMDB", statSync(join(folder, "data.mdb")).size),
    ];
  } finally {
    await cluster.crash();
    rmSync(dir, { recursive: true });
  }
}

export async function register(dir: string): Promise<SigningKey> {
  const [root, service] = [join(dir, "root.key.json"), join(dir, "service.key.json")];
  await writeKeyFiles(root, generateKey("root", {}));
  await writeKeyFiles(service, generateKey("service", { service: "pay.example" }));
  const registry = join(dir, "registry.json");
  await addToRegistry(
    registry,
    await readSigningKey(root, "root"),
    "pay.example",
    await readPublicKey(service, "service"),
  );
  return readSigningKey(service, "service");
}

/** Each has a reference of its own, which makes the most work for the index. */
export function makeBatch(key: SigningKey): Uint8Array[] {
  const make = (payloadBytes: number): Uint8Array =>
    signEnvelope(
      encodeHeader({ kid: utf8(key.kid), tokenReference: randomBytes(32), logUrl: LOG_URL }),
      randomBytes(payloadBytes),
      key,
    );
  const payloadBytes = ENVELOPE_BYTES - (make(256).length - 256);
  return Array.from({ length: BATCH }, () => make(payloadBytes));
}

function appendRate(dir: string, store: string, processes: number, batches: Uint8Array[][]): Promise<number> {
  return withLogs(dir, store, processes, (endpoints, log) => timeWriters(endpoints, log, batches));
}

/** Runs log processes on one store, and their witnesses, for as long as `use` takes. `pid` is the last log's. */
export async function withLogs<T>(
  dir: string,
  store: string,
  processes: number,
  use: (endpoints: string[], log: TrustedLog, pid: number) => Promise<T>,
): Promise<T> {
  const run = mkdtempSync(join(dir, "run-"));
  const policy = join(run, "log.policy");
  const children: { child: ChildProcess; exited: Promise<unknown> }[] = [];
  async function serve(role: NoteRole, name: string, ...args: string[]): Promise<string> {
    const files = ["--dir", dir, "--policy", policy, `--${role}-key`, join(run, `${name}.key.json`)];
    const child = fork(CLI, [role, "serve", "--port", "0", ...files, ...args], {
      stdio: ["ignore", "ignore", "inherit", "ipc"],
    });
    const exited = once(child, "exit");
    children.unshift({ child, exited });
    const [message] = await Promise.race([once(child, "message"), exited]);
    if (!message?.url) throw new Error(`the ${role} did not start`);
    return message.url;
  }
  async function makeKey(role: NoteRole, name: string, kid: string): Promise<string> {
    const path = await writeKeyFiles(join(run, `${name}.key.json`), generateKey(role, { kid }));
    return formatVkey(noteKey(kid, role, (await readPublicKey(path, role)).publicKey));
  }

  try {
    let text = `log ${await makeKey("log", "log", originOf(LOG_URL))}\n`;
    writeFileSync(policy, `${text}quorum none\n`);
    for (const name of ["w1", "w2", "w3"]) {
      const vkey = await makeKey("witness", name, `witness.example/${name}`);
      text += `witness ${name} ${vkey} ${await serve("witness", name, "--store", join(run, name))}\n`;
    }
    text += "group most 2 w1 w2 w3\nquorum most\n";
    writeFileSync(policy, text);
    const endpoints = await Promise.all(
      Array.from({ length: processes }, () => serve("log", "log", "--store", store, "--quota", "1000000000")),
    );
    return await use(endpoints, parsePolicy(text).logs[0] as TrustedLog, children[0]?.child.pid as number);
  } finally {
    for (const { child, exited } of children) {
      child.kill();
      await exited;
    }
  }
}

export async function timeWriters(
  endpoints: string[],
  log: TrustedLog,
  batches: Uint8Array[][],
): Promise<number> {
  await Promise.all(endpoints.map((endpoint) => httpLog({ endpoint }).checkpoint()));
  const next = batches.values();
  const start = performance.now();
  await Promise.all(
    Array.from({ length: WRITERS }, async (_, writer) => {
      const client = httpLog({ endpoint: endpoints[writer % endpoints.length] as string });
      for (const batch of next) {
        const refusal = (await publish(client, log, batch)).find((result) => "code" in result);
        if (refusal) throw new Error(`an entry was not proved: ${refusal.message}`);
      }
    }),
  );
  return (batches.length * BATCH * 1000) / (performance.now() - start);
}

if (process.argv[1] === import.meta.filename) console.log(JSON.stringify(await measurePostgres()));
