import { readdirSync } from "node:fs";
import { join, relative } from "node:path";
import { type ExportOptions, exportLog } from "../../log-server/export/export.ts";
import { folderDestination } from "../../log-server/export/place.ts";
import type { LogStore } from "../../log-server/store/log-store.ts";
import { publish } from "../../src/client/publish.ts";
import { concat } from "../../src/crypto/bytes.ts";
import { randomBytes } from "../../src/crypto/primitives.ts";
import { envelope } from "../log/fixtures.ts";
import { rig } from "../log/rig.ts";
import { tempDir } from "../support/temp-dir.ts";

/** An open log checks no signature, so copies with new last bytes are new receipts, and far cheaper. */
export function cheapEnvelopes(count: number, reference?: Uint8Array) {
  const models = Array.from({ length: 8 }, () => envelope({ reference }).subarray(0, -16));
  return Array.from({ length: count }, (_, i) => concat(models[i % models.length], randomBytes(16)));
}

/** A real log with its witnesses, and a folder to export it to. */
export async function history(store?: LogStore) {
  const parts = rig({ store, rules: "group every all w1 w2 w3\nquorum every" });
  const log = await parts.open();
  const folder = tempDir();
  const destination = folderDestination(folder);
  await log.checkpoint();
  return {
    ...parts,
    log,
    folder,
    destination,
    /** One batch for each count, each in a minute of its own. */
    async grow(...counts: number[]) {
      for (const count of counts) {
        parts.clock.time += 60_000;
        await publish(log, parts.trusted, cheapEnvelopes(count));
      }
    },
    exportNow: (options: Partial<ExportOptions> = {}) =>
      exportLog({ store: parts.store, key: parts.trusted.key, destination, ...options }),
  };
}

export function filesIn(folder: string) {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => relative(folder, join(entry.parentPath, entry.name)))
    .sort();
}

/** All that a log reads from its store. */
export async function contentsOf(store: LogStore) {
  const size = await store.readSize();
  const indexes = Array.from({ length: size }, (_, i) => i);
  const hex = (items: Uint8Array[]) => items.map((item) => Buffer.from(item).toString("hex"));
  const kept = [];
  for (let one = await store.readKept(0); one; one = await store.readKept(one.size)) kept.push(one);
  const records = await store.readRecords(0, size);
  return {
    leaves: hex(await store.readLeaves(indexes)),
    hashes: hex(await store.readHashes(indexes.map((index) => ({ level: 0, index })))),
    records: [records.map(({ index }) => index), hex(records.map(({ reference }) => reference))],
    kept,
    signed: await store.readSigned(),
    witnessed: (await store.readWitnessed())?.note,
  };
}
