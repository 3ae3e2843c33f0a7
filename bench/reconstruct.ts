import { mkdirSync, writeFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { logApp } from "../log-server/app.ts";
import { createTestLog, type TestLog } from "../log-server/testing.ts";
import type { LogApi } from "../src/client/log-api.ts";
import { toHex } from "../src/crypto/bytes.ts";
import { x25519KeyPair } from "../src/crypto/hpke.ts";
import { randomBytes } from "../src/crypto/primitives.ts";
import { signingKey } from "../src/crypto/signing-key.ts";
import { generateKey, readOwnerKey, readSigningKey, writeKeyFiles } from "../src/identity/key-file.ts";
import { addToRegistry } from "../src/identity/registry-edit.ts";
import { listen } from "../src/io/listen.ts";
import { encodeBody } from "../src/receipt/body.ts";
import { FIELD } from "../src/receipt/own-fields.ts";
import { createSealer } from "../src/receipt/seal.ts";
import { IndexTree } from "../src/tlog/index-tree.ts";
import { DEFAULT_INDEX_BITS, encodeLeaf } from "../src/tlog/leaf.ts";
import { cosignNote, parseNote } from "../src/tlog/note.ts";
import { type CommandRun, commandRows, runCommand, serveFolder } from "./command.ts";
import type { Row } from "./row.ts";
import { tileWriter } from "./tile-writer.ts";

// Times the compiled `sello reconstruct --jsonl`, in a process of its own, over HTTP.
//
//   npm run build && node dist/bench/reconstruct.js [RECEIPTS] [SCANNED]

const SERVICE = "payments.example/mcp";
const BATCH = 2000;
const RECEIPTS_A_TOKEN = { lookup: 1000, scan: 20 };
const key = signingKey("payments-2027");

interface Scene {
  dir: string;
  log: TestLog;
  ownerKey: Uint8Array;
}

async function measureReconstruct(receipts = 100_000, scanned = 1_000_000): Promise<Row[]> {
  const dir = await mkdtemp(join(tmpdir(), "sello-bench-"));
  const log = await createTestLog();
  try {
    for (const role of ["owner", "root"] as const)
      await writeKeyFiles(join(dir, `${role}.key.json`), generateKey(role, {}));
    const root = await readSigningKey(join(dir, "root.key.json"), "root");
    await addToRegistry(join(dir, "registry.json"), root, SERVICE, key);
    const scene = { dir, log, ownerKey: (await readOwnerKey(join(dir, "owner.key.json"))).publicKey };
    const lookups = await measureLookups(scene, receipts);
    const name = `\`reconstruct --scan\` of ${scanned.toLocaleString("en")} entries, 1% the owner's`;
    return [...lookups, ...commandRows(name, await measureScan(scene, scanned), { seconds: 30, mb: 300 })];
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

async function measureLookups(scene: Scene, receipts: number): Promise<Row[]> {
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
  const run = (): Promise<CommandRun> =>
    runCli(
      scene,
      server.url + new URL(log.url).pathname,
      ["--token-file", join(dir, "references")],
      receipts,
    );
  try {
    const name = `\`sello reconstruct\` of ${receipts.toLocaleString("en")} receipts over HTTP`;
    const first = commandRows(name, await run(), { seconds: 10, mb: 300 });
    fetched = 0;
    const again = commandRows("The same again, with nothing new", await run());
    return [
      ...first,
      ...again,
      { name: "… fetched twice", value: fetched, unit: "receipts", target: { atMost: 0 } },
    ];
  } finally {
    await server.close();
  }
}

/**
 * A hundred tokens are in use at a time, and one is the owner's. The others' receipts are copies of
 * one real receipt each, which saves minutes of sealing and would cost as much to try as new ones.
 */
async function measureScan(scene: Scene, entries: number): Promise<CommandRun> {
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
  const server = await serveFolder(tiles);
  const args = ["--scan", "--owner-store", join(scene.dir, "scan-store")];
  return runCli(scene, server.url, args, own).finally(() => server.close());
}

async function runCli(
  { dir, log }: Scene,
  endpoint: string,
  args: string[],
  events: number,
): Promise<CommandRun> {
  writeFileSync(join(dir, "log.policy"), log.policyText.replace(/^log .*/, `$& ${endpoint}`));
  const run = await runCommand(dir, ["reconstruct", "--dir", dir, "--jsonl", ...args]);
  const printed = run.stdout.split("\n").length - 1;
  if (printed !== events || !run.stderr.includes("proven"))
    throw new Error(`reconstruct printed ${printed} of ${events} events: ${run.stderr}`);
  return run;
}

console.log(JSON.stringify(await measureReconstruct(...process.argv.slice(2).map(Number))));
