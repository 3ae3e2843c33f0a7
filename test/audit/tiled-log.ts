import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Hono } from "hono";
import { onTestFinished, type TestContext } from "vitest";
import { tileWriter } from "../../bench/tile-writer.ts";
import type { TileSource } from "../../src/client/log-api.ts";
import { tileHashReader } from "../../src/client/tile-reader.ts";
import { u64, utf8 } from "../../src/crypto/bytes.ts";
import { sha256 } from "../../src/crypto/primitives.ts";
import { type SigningKey, signingKey } from "../../src/crypto/signing-key.ts";
import { listen } from "../../src/io/listen.ts";
import { encodeCbor } from "../../src/receipt/cbor.ts";
import { encodeHeader } from "../../src/receipt/header.ts";
import { verifyCheckpoint } from "../../src/tlog/checkpoint.ts";
import { IndexTree } from "../../src/tlog/index-tree.ts";
import { encodeLeaf } from "../../src/tlog/leaf.ts";
import { proveConsistency } from "../../src/tlog/merkle.ts";
import { formatVkey, type NoteRole, noteKey } from "../../src/tlog/note-key.ts";
import { parsePolicy, type TrustedLog } from "../../src/tlog/policy.ts";
import { tilePath } from "../../src/tlog/tile.ts";
import { formatCosignRequest } from "../../src/tlog/witness-protocol.ts";
import { publicJson } from "../support/public-data.ts";
import { tempDir } from "../support/temp-dir.ts";

export const TIME = Date.UTC(2025, 0, 1);
export const vkeyOf = (key: SigningKey, role: NoteRole) => formatVkey(noteKey(key.kid, role, key.publicKey));
export const trusting = (vkey: string) => parsePolicy(`log ${vkey}\nquorum none`).logs[0] as TrustedLog;
export const headerOf = (tokenReference: Uint8Array, kid = "service") =>
  encodeHeader({ kid: utf8(kid), tokenReference, logUrl: "https://log.test/api" });
export const unsigned = (header: Uint8Array) =>
  encodeCbor([header, {}, new Uint8Array(60), new Uint8Array(64)]);

type Files = Map<string, Uint8Array>;

/** A log that signs whatever it is told to. Two made with one key and the same calls are the same log. */
export function tiledLog(key = signingKey("log.test/api")) {
  const files: Files = new Map();
  const writer = tileWriter(key, (path, bytes) => files.set(path, bytes));
  const tree = new IndexTree(8);
  const leaves: Uint8Array[] = [];
  const reads: string[] = [];
  const vkey = vkeyOf(key, "log");
  const trusted = trusting(vkey);
  const source: TileSource = {
    checkpoint: async () => new TextDecoder().decode(files.get("checkpoint")),
    async tile(tile) {
      reads.push(tilePath(tile));
      return files.get(tilePath(tile));
    },
  };
  const log = {
    key,
    vkey,
    trusted,
    files,
    leaves,
    reads,
    source,
    publish: writer.publish,
    head: () => verifyCheckpoint(writer.publish(), trusted.key),
    raw(leaf: Uint8Array) {
      leaves.push(leaf);
      writer.append(leaf);
      return log;
    },
    index: ({ time = TIME, bits = tree.bits, root = tree.root() } = {}) =>
      log.raw(encodeLeaf({ type: "index", time, bits, root })),
    receipt({
      time = TIME,
      reference = sha256(u64(writer.size)),
      envelope = unsigned(headerOf(reference)),
    } = {}) {
      tree.add({ reference, index: writer.size });
      return log.raw(encodeLeaf({ type: "receipt", time, envelope }));
    },
    /** Honest receipts, then their index. An empty log gets its first index too. */
    batch(count: number, time = TIME) {
      if (writer.size === 0) log.index({ time });
      for (let i = 0; i < count; i++) log.receipt({ time });
      return log.index({ time });
    },
    /** An `add-checkpoint` body for the present tree. */
    async request(oldSize: number) {
      const note = writer.publish();
      const read = tileHashReader(
        { ...source, tile: async (tile) => files.get(tilePath(tile)) },
        writer.size,
      );
      return formatCosignRequest({
        oldSize,
        proof: await proveConsistency(oldSize, writer.size, read),
        note,
      });
    },
    /** Flips the last bit of a file, as a bad cache might, and returns what mends it. */
    damage(path: string) {
      const good = files.get(path) as Uint8Array;
      files.set(
        path,
        good.map((byte, i) => (i === good.length - 1 ? byte ^ 1 : byte)),
      );
      return () => files.set(path, good);
    },
  };
  return log;
}

export type TiledLog = ReturnType<typeof tiledLog>;

/** Each goes on from a good log of 302 leaves, and has its first bad leaf at 303. */
export const FAULTS: Record<string, (log: TiledLog) => TiledLog> = {
  "leaf-malformed": (log) =>
    log
      .receipt()
      .raw(encodeLeaf({ type: "receipt", time: TIME, envelope: utf8("x") }).fill(7, 0, 1))
      .batch(1),
  "time-invalid": (log) => log.receipt().receipt({ time: 0 }).batch(1),
  "time-decreased": (log) =>
    log
      .receipt()
      .receipt({ time: TIME - 1 })
      .batch(1),
  "time-ahead": (log) => log.receipt().batch(1, Date.UTC(9000, 0, 1)),
  "reference-missing": (log) =>
    log
      .receipt()
      .receipt({ envelope: unsigned(encodeCbor({})) })
      .batch(1),
  "index-bits-changed": (log) => log.receipt().index({ bits: 9 }).batch(1),
  "index-root-wrong": (log) =>
    log
      .receipt()
      .index({ root: new IndexTree(8).root() })
      .batch(1),
  "last-leaf-not-index": (log) => log.receipt().receipt(),
};

export function inFolder(files: Files) {
  const folder = tempDir();
  for (const [path, bytes] of files) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), bytes);
  }
  return folder;
}

export async function overHttp(files: Files) {
  const listener = await listen(
    new Hono().get("*", (c) => {
      const bytes = files.get(c.req.path.slice(1));
      return bytes ? c.body(bytes.slice()) : c.notFound();
    }),
  );
  onTestFinished(() => listener.close());
  return listener.url;
}

export function tesseraLog(context: TestContext, name: string) {
  const { vkeys, checkpoints, filesBase64 } = publicJson(context, "tlog/tiled-logs.json")[name];
  const files: Files = new Map([["checkpoint", utf8(checkpoints.checkpoint)]]);
  for (const [path, text] of Object.entries<string>(filesBase64))
    files.set(path, Uint8Array.from(Buffer.from(text, "base64")));
  return { vkeys: vkeys as string[], checkpoints: checkpoints as Record<string, string>, files };
}
