import { mkdirSync, writeFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { parseArgs } from "node:util";
import { utf8 } from "../src/crypto/bytes.ts";
import { randomBytes } from "../src/crypto/primitives.ts";
import { signingKey } from "../src/crypto/signing-key.ts";
import { encodeCbor } from "../src/receipt/cbor.ts";
import { encodeHeader } from "../src/receipt/header.ts";
import { IndexTree } from "../src/tlog/index-tree.ts";
import { DEFAULT_INDEX_BITS, encodeLeaf } from "../src/tlog/leaf.ts";
import { formatVkey, noteKey } from "../src/tlog/note-key.ts";
import { type CommandRun, commandRows, runCommand, serveFolder } from "./command.ts";
import { tileWriter } from "./tile-writer.ts";

// Times the compiled `sello log audit`, in a process of its own, from a folder and over HTTP.
//
//   npm run build && node dist/bench/audit.js [--entries 1000000] [--batch 2000]

const ENVELOPE_BYTES = 467;

const { values } = parseArgs({
  options: { entries: { type: "string", default: "1000000" }, batch: { type: "string", default: "2000" } },
});
const entries = Number(values.entries);
const batch = Number(values.batch);
const key = signingKey("log.example/api");

/**
 * An audit opens no payload and checks no signature, so those are random bytes. Each
 * receipt has a reference of its own, which makes the most work for the index.
 */
function writeLog(folder: string): void {
  const log = tileWriter(key, (path, bytes) => {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), bytes);
  });
  const index = new IndexTree(DEFAULT_INDEX_BITS);
  const header = {
    kid: utf8("payments-2027"),
    tokenReference: randomBytes(32),
    logUrl: `https://${key.kid}`,
  };
  const envelopeOf = (payloadBytes: number): Uint8Array =>
    encodeCbor([encodeHeader(header), {}, randomBytes(payloadBytes), randomBytes(64)]);
  const envelope = envelopeOf(ENVELOPE_BYTES - (envelopeOf(256).length - 256));
  const referenceAt = Buffer.from(envelope).indexOf(header.tokenReference);
  for (let i = 0, time = Date.now() - entries; i < entries; i++, time++) {
    if (i % (batch + 1) === 0 || i === entries - 1) {
      log.append(encodeLeaf({ type: "index", time, bits: index.bits, root: index.root() }));
      continue;
    }
    const reference = randomBytes(32);
    envelope.set(reference, referenceAt);
    index.add({ reference, index: i });
    log.append(encodeLeaf({ type: "receipt", time, envelope }));
  }
  log.publish();
}

async function audit(location: string, store: string): Promise<CommandRun> {
  const vkey = formatVkey(noteKey(key.kid, "log", key.publicKey));
  const run = await runCommand(scratch, [
    "log",
    "audit",
    location,
    "--vkey",
    vkey,
    "--audit-store",
    join(scratch, store),
    "--json",
  ]);
  if (JSON.parse(run.stdout).audited !== entries) throw new Error(`the audit fell short: ${run.stdout}`);
  return run;
}

const scratch = await mkdtemp(join(tmpdir(), "sello-bench-"));
const tiles = join(scratch, "tiles");
const server = await serveFolder(tiles);
try {
  writeLog(tiles);
  const [name, limits] = [
    `\`sello log audit\` of ${entries.toLocaleString("en")} leaves`,
    { seconds: 30, mb: 200 },
  ];
  const rows = [
    ...commandRows(`${name}, from a folder`, await audit(tiles, "a"), limits),
    ...commandRows(`${name}, over HTTP`, await audit(server.url, "b"), limits),
  ];
  console.log(JSON.stringify(rows));
} finally {
  await server.close();
  await rm(scratch, { recursive: true });
}
