import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { mkdtemp, open, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { Hono } from "hono";
import { logApp } from "../log-server/app.ts";
import { listen } from "../log-server/listen.ts";
import { createTestLog, type TestLog } from "../log-server/testing.ts";
import type { LogApi } from "../src/client/log-api.ts";
import { toHex } from "../src/crypto/bytes.ts";
import { x25519KeyPair } from "../src/crypto/hpke.ts";
import { randomBytes } from "../src/crypto/primitives.ts";
import { signingKey } from "../src/crypto/signing-key.ts";
import { generateKey, readOwnerKey, readSigningKey, writeKeyFiles } from "../src/identity/key-file.ts";
import { EMPTY_REGISTRY, signRegistry, withKey } from "../src/identity/registry.ts";
import { writeSignedRegistry } from "../src/identity/registry-source.ts";
import { encodeBody } from "../src/receipt/body.ts";
import { FIELD } from "../src/receipt/own-fields.ts";
import { createSealer } from "../src/receipt/seal.ts";
import { IndexTree } from "../src/tlog/index-tree.ts";
import { DEFAULT_INDEX_BITS, encodeLeaf } from "../src/tlog/leaf.ts";
import { cosignNote, parseNote } from "../src/tlog/note.ts";
import { tileWriter } from "./tile-writer.ts";

// Times the compiled `sello reconstruct --jsonl`, in a process of its own, over HTTP.
//
//   npm run build && node dist/bench/reconstruct.js [RECEIPTS] [SCANNED]

const CLI = fileURLToPath(new URL("../cli/main.js", import.meta.url));
const REPORT_USAGE = `data:text/javascript,process.on("exit", () => console.error(JSON.stringify(process.resourceUsage())))`;
const SERVICE = "payments.example/mcp";
const BATCH = 2000;
const RECEIPTS_A_TOKEN = { lookup: 1000, scan: 20 };
const key = signingKey("payments-2027");

export interface RunFigures {
  seconds: number;
  cpuSeconds: number;
  peakMb: number;
}

export interface ReconstructFigures {
  first: RunFigures & { fetched: number };
  again: RunFigures & { fetched: number };
  scan: RunFigures;
}

interface Scene {
  dir: string;
  log: TestLog;
  ownerKey: Uint8Array;
}

export async function measureReconstruct({
  receipts = 100_000,
  scanned = 1_000_000,
} = {}): Promise<ReconstructFigures> {
  const dir = await mkdtemp(join(tmpdir(), "sello-bench-"));
  const log = await createTestLog();
  try {
    for (const role of ["owner", "root"] as const)
      await writeKeyFiles(join(dir, `${role}.key.json`), generateKey(role, {}));
    const root = await readSigningKey(join(dir, "root.key.json"), "root");
    await writeSignedRegistry(
      join(dir, "registry.json"),
      signRegistry(withKey(EMPTY_REGISTRY, SERVICE, key), root),
    );
    const scene = { dir, log, ownerKey: (await readOwnerKey(join(dir, "owner.key.json"))).publicKey };
    return { ...(await measureLookups(scene, receipts)), scan: await measureScan(scene, scanned) };
  } finally {
    await log.close();
    await rm(dir, { recursive: true });
  }
}

/** A new token, and the maker of its receipts. */
function newToken({ log, ownerKey }: Scene): {
  reference: Uint8Array;
  seal(timestamp: number): Promise<Uint8Array>;
} {
  const [reference, stream] = [randomBytes(32), randomBytes(8)];
  const sealer = createSealer({
    service: SERVICE,
    key,
    tokenReference: reference,
    ownerKey,
    logUrl: log.url,
  });
  let seq = 0;
  function seal(timestamp: number): Promise<Uint8Array> {
    const hashes = { inputHash: randomBytes(32), outputHash: randomBytes(32) };
    const own = { service: SERVICE, fields: { [FIELD.stream]: stream, [FIELD.seq]: ++seq } };
    return sealer(
      encodeBody({ actionType: "tools/call", status: "success", timestamp, ...hashes }, reference, own),
    );
  }
  return { reference, seal };
}

async function measureLookups(
  scene: Scene,
  receipts: number,
): Promise<Pick<ReconstructFigures, "first" | "again">> {
  const { dir, log } = scene;
  const tokens = Array.from({ length: Math.ceil(receipts / RECEIPTS_A_TOKEN.lookup) }, () => newToken(scene));
  writeFileSync(join(dir, "references"), tokens.map(({ reference }) => toHex(reference)).join("\n"));
  for (let made = 0; made < receipts; ) {
    const envelopes: Uint8Array[] = [];
    for (; envelopes.length < BATCH && made < receipts; made++)
      envelopes.push(await (tokens[made % tokens.length] as (typeof tokens)[0]).seal(Date.now()));
    await log.api.append(envelopes);
  }
  let fetched = 0;
  const lookup: LogApi["lookup"] = async (query) => {
    const page = await log.api.lookup(query);
    fetched += page.entries.length;
    return page;
  };
  const server = await listen(logApp({ url: log.url, api: { ...log.api, lookup } }));
  async function run(): Promise<ReconstructFigures["first"]> {
    fetched = 0;
    const endpoint = server.url + new URL(log.url).pathname;
    return {
      ...(await runCli(scene, endpoint, ["--token-file", join(dir, "references")], receipts)),
      fetched,
    };
  }
  try {
    return { first: await run(), again: await run() };
  } finally {
    await server.close();
  }
}

/**
 * A hundred tokens are in use at a time, and one is the owner's. The others' receipts are copies of
 * one real receipt each, which saves minutes of sealing and would cost as much to try as new ones.
 */
async function measureScan(scene: Scene, entries: number): Promise<RunFigures> {
  const tiles = join(scene.dir, "tiles");
  const writer = tileWriter(scene.log.keys.log, (path, bytes) => {
    mkdirSync(dirname(join(tiles, path)), { recursive: true });
    writeFileSync(join(tiles, path), bytes);
  });
  const index = new IndexTree(DEFAULT_INDEX_BITS);
  const stranger = { ...scene, ownerKey: x25519KeyPair().publicKey };
  let [time, own] = [Date.now() - entries, 0];
  const appendIndex = (): void =>
    writer.append(encodeLeaf({ type: "index", time, bits: index.bits, root: index.root() }));
  for (appendIndex(); writer.size < entries; appendIndex()) {
    const tokens = Array.from({ length: BATCH / RECEIPTS_A_TOKEN.scan }, (_, i) =>
      newToken(i === 0 ? scene : stranger),
    );
    const envelopes: Uint8Array[] = [];
    for (let round = 0; round < RECEIPTS_A_TOKEN.scan; round++, own++) {
      for (const [i, { reference, seal }] of tokens.entries()) {
        if (round === 0 || i === 0) envelopes[i] = await seal(time);
        index.add({ reference, index: writer.size });
        writer.append(encodeLeaf({ type: "receipt", time: time++, envelope: envelopes[i] as Uint8Array }));
      }
    }
  }
  const note = writer.publish();
  const cosignatures = scene.log.keys.witnesses.map((witness) =>
    cosignNote(parseNote(note).text, witness, Date.now()),
  );
  writeFileSync(join(tiles, "checkpoint"), note + cosignatures.join(""));
  const server = await listen(
    new Hono().get("*", async (c) => c.body(await readFile(join(tiles, c.req.path)))),
  );
  const args = ["--scan", "--owner-store", join(scene.dir, "scan-store")];
  return runCli(scene, server.url, args, own).finally(() => server.close());
}

async function runCli(
  { dir, log }: Scene,
  endpoint: string,
  args: string[],
  events: number,
): Promise<RunFigures> {
  writeFileSync(join(dir, "log.policy"), log.policyText.replace(/^log .*/, `$& ${endpoint}`));
  const output = await open(join(dir, "events.jsonl"), "w");
  const start = performance.now();
  const command = [process.execPath, "--import", REPORT_USAGE, CLI, "reconstruct", "--dir", dir, "--jsonl"];
  // A process inherits its parent's peak memory, so a small one stands between.
  const child = spawn("sh", ["-c", '"$@"; exit $?', "sh", ...command, ...args], {
    stdio: ["ignore", output.fd, "pipe"],
  });
  const [said, [code]] = await Promise.all([
    text(child.stderr as NodeJS.ReadableStream),
    once(child, "close"),
  ]);
  const seconds = (performance.now() - start) / 1000;
  await output.close();
  const printed = (await readFile(join(dir, "events.jsonl"), "latin1")).split("\n").length - 1;
  if (code !== 0 || printed !== events || !said.includes("proven"))
    throw new Error(`reconstruct printed ${printed} of ${events} events, and exited ${code}: ${said}`);
  const usage: NodeJS.ResourceUsage = JSON.parse(said.trimEnd().split("\n").at(-1) as string);
  return {
    seconds,
    cpuSeconds: (usage.userCPUTime + usage.systemCPUTime) / 1e6,
    peakMb: (usage.maxRSS * 1024) / 1e6,
  };
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [receipts, scanned] = process.argv.slice(2).map(Number);
  console.table(await measureReconstruct({ receipts, scanned }));
}
