import type { LogApi } from "../../src/client/log-api.ts";
import { equalBytes } from "../../src/crypto/bytes.ts";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { originOf } from "../../src/receipt/log-url.ts";
import { formatCheckpoint } from "../../src/tlog/checkpoint.ts";
import { IndexTree } from "../../src/tlog/index-tree.ts";
import { encodeLeaf } from "../../src/tlog/leaf.ts";
import { EMPTY_ROOT, hashLeaf, hashNode, type NodeId, proveInclusion } from "../../src/tlog/merkle.ts";
import { cosignNote, signNote } from "../../src/tlog/note.ts";
import { formatVkey, noteKey } from "../../src/tlog/note-key.ts";
import { parsePolicy } from "../../src/tlog/policy.ts";
import { type BucketRecord, bucketOf } from "../../src/tlog/reference-index.ts";
import { encodeTile, TILE_HEIGHT, TILE_WIDTH, tileAt } from "../../src/tlog/tile.ts";
import { serveApi } from "./logs.ts";

const BITS = 8;

export function logKeys(url = "https://log.test/api") {
  const witnesses = ["w1", "w2", "w3"].map((name) => signingKey(`witness.test/${name}`));
  return { url, log: signingKey(originOf(url)), witnesses };
}

/**
 * A log that writes whatever a test tells it to, with witnesses that sign whatever it shows them.
 * It shares no code with the real sequencer, and its answers are right unless the test makes them wrong.
 */
export function handmadeLog(keys = logKeys()) {
  const leaves: Uint8Array[] = [];
  const records: BucketRecord[] = [];
  const kept: { size: number; note: string }[] = [];
  const settings = { pageSize: 1000 };

  const rootOf = (start: number, end: number): Uint8Array => {
    if (end - start <= 1) return start === end ? EMPTY_ROOT : hashLeaf(leaves[start]);
    const middle = start + 2 ** Math.ceil(Math.log2(end - start) - 1);
    return hashNode(rootOf(start, middle), rootOf(middle, end));
  };
  const hashOf = ({ level, index }: NodeId) => rootOf(index * 2 ** level, (index + 1) * 2 ** level);
  const indexBefore = (size: number) => {
    const tree = new IndexTree(BITS);
    for (const record of records) if (record.index < size) tree.add(record);
    return tree;
  };

  /** Appends a receipt leaf, filed under the reference unless that is null. */
  function add(envelope: Uint8Array, reference: Uint8Array | null, time = Date.now()) {
    if (reference) records.push({ reference, index: leaves.length });
    return leaves.push(encodeLeaf({ type: "receipt", time, envelope })) - 1;
  }
  const addIndex = (time = Date.now()) =>
    leaves.push(encodeLeaf({ type: "index", time, bits: BITS, root: indexBefore(leaves.length).root() })) - 1;

  /** Signs the tree as it stands, and has it cosigned by the witnesses with these numbers. */
  function publish({ at = Date.now(), by = [0, 1] } = {}) {
    const size = leaves.length;
    const text = formatCheckpoint({ origin: keys.log.kid, size, root: rootOf(0, size) });
    const note = signNote(text, keys.log) + by.map((i) => cosignNote(text, keys.witnesses[i], at)).join("");
    kept.push({ size, note });
    return note;
  }
  /** Ends a batch as an honest log does. */
  const commit = (at = Date.now()) => {
    addIndex(at);
    return publish({ at });
  };

  /** A lookup from the index leaf at this position, which an honest log puts last. */
  async function page({ reference, from = 0, size }: Parameters<LogApi["lookup"]>[0], indexAt?: number) {
    const current = kept[kept.length - 1];
    const treeSize = size ?? current.size;
    const last = indexAt ?? treeSize - 1;
    const bucket = bucketOf(reference, BITS);
    const rest = records.filter(
      (r) => bucketOf(r.reference, BITS) === bucket && r.index >= from && r.index < last,
    );
    const run = rest.slice(0, settings.pageSize);
    const entries = run
      .filter((r) => equalBytes(r.reference, reference))
      .map(({ index }) => ({ index, leaf: leaves[index] }));
    const proven = [...entries.map(({ index }) => index), ...(size ? [] : [last])];
    return {
      head: size
        ? undefined
        : { checkpoint: current.note, indexLeaf: leaves[last], bucket: indexBefore(last).prove(bucket) },
      records: run,
      entries,
      proof: {
        leaves: proven.map((index) => ({ index, hash: hashLeaf(leaves[index]) })),
        hashes:
          proven.length > 0 ? await proveInclusion(proven, treeSize, async (nodes) => nodes.map(hashOf)) : [],
      },
      next: rest[settings.pageSize]?.index,
    };
  }

  const api: LogApi = {
    append: () => Promise.reject(new Error("a handmade log takes no appends")),
    lookup: (query) => page(query),
    checkpoint: async () => kept[kept.length - 1].note,
    checkpointCovering: async (index) => kept.find(({ size }) => size > index)?.note,
    async tile(tile) {
      const { level, index, width } = tile;
      if (width > tileAt(level, index, leaves.length).width) return undefined;
      const positions = Array.from({ length: width }, (_, i) => index * TILE_WIDTH + i);
      return encodeTile(
        tile,
        positions.map((i) =>
          level === "entries" ? leaves[i] : hashOf({ level: level * TILE_HEIGHT, index: i }),
        ),
      );
    },
  };

  const logLine = (endpoint: string) =>
    `log ${formatVkey(noteKey(keys.log.kid, "log", keys.log.publicKey))} ${endpoint}`;
  /** Serves the log over HTTP, and returns a policy that points at it. */
  async function serve(
    wrap = (honest: LogApi) => honest,
    quorum = "group auditors 2 w1 w2 w3\nquorum auditors",
  ) {
    const { endpoint } = await serveApi(keys.url, wrap(api));
    const witnesses = keys.witnesses.map(
      ({ kid, publicKey }, i) => `witness w${i + 1} ${formatVkey(noteKey(kid, "witness", publicKey))}`,
    );
    const text = [logLine(endpoint), ...witnesses, quorum].join("\n");
    return { ...parsePolicy(text), text, endpoint };
  }

  return { keys, api, leaves, settings, add, addIndex, publish, commit, page, serve, logLine };
}
