import { readFileSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, type TestContext, test, vi } from "vitest";
import type { Batch } from "../../log-server/store/log-store.ts";
import { openLogStore } from "../../log-server/store/open.ts";
import { publish } from "../../src/client/publish.ts";
import { utf8 } from "../../src/crypto/bytes.ts";
import { sharedCluster } from "../support/postgres.ts";
import { tempDir } from "../support/temp-dir.ts";
import { envelope, envelopes } from "./fixtures.ts";
import { PATIENT, rig } from "./rig.ts";

const database = sharedCluster();
const DAMAGED = { code: "store-damaged" };

/** A closed log of 314 leaves, with chains saved at 302. Its last batch is signed only if asked. */
async function writtenLog(location: string, { isTailSigned = false } = {}) {
  const store = await openLogStore(location);
  const parts = rig({ store });
  const commits = vi.spyOn(store, "commit");
  const log = await parts.open({ quorumWaitMs: 200 });
  const sent = envelopes(300);
  for (const batch of [sent, envelopes(5)]) {
    await expect
      .poll(() => publish(log, parts.trusted, batch), PATIENT)
      .toMatchObject(batch.map(() => ({ time: parts.clock.time })));
  }
  const signed = await store.readSigned();
  if (!isTailSigned) vi.spyOn(store, "saveSigned").mockRejectedValue(new Error("killed"));
  await log.append(envelopes(5));
  if (isTailSigned) await expect.poll(() => store.readSigned(), PATIENT).toMatchObject({ size: 314 });
  await log.close();
  const batches: Batch[] = commits.mock.calls.map(([batch]) => batch);
  const reopen = async () => parts.open({ store: await openLogStore(location) });
  return {
    ...parts,
    sent,
    signed,
    reopen,
    leaves: batches.flatMap(({ leaves }) => leaves),
    chains: batches[1].chains,
  };
}

type Written = Awaited<ReturnType<typeof writtenLog>>;
const chainInUse = ({ chains, leaves }: Written) =>
  chains.subarray(leaves[1].receipt.bucket * 32).subarray(0, 32);

/** For each thing that can rot: its bytes, and where PostgreSQL keeps them. */
const ROT: Record<string, [bytes: (log: Written) => Uint8Array, table: string, column: string]> = {
  "a leaf that is not signed yet": [({ leaves }) => leaves[310].bytes, "leaves", "leaf"],
  "that leaf's hash": [({ leaves }) => leaves[310].hashes[0], "leaves", "hashes"],
  "a hash on the signed tree's edge": [({ leaves }) => leaves[255].hashes[8], "leaves", "hashes"],
  "a reference in the index": [({ leaves }) => leaves[304].receipt.reference, "leaves", "reference"],
  "the saved chains": [chainInUse, "chains", "chains"],
};

/** Flips a bit wherever the file has these bytes. */
function flipInFile(folder: string, bytes: Uint8Array, offset = bytes.length - 1) {
  const path = join(folder, "data.mdb");
  const file = readFileSync(path);
  expect(file.includes(bytes)).toBe(true);
  for (let at = file.indexOf(bytes); at >= 0; at = file.indexOf(bytes, at + 1)) file[at + offset] ^= 1;
  writeFileSync(path, file);
}

describe.each(["LMDB", "PostgreSQL"])("on %s", (kind) => {
  async function place(context: TestContext) {
    if (kind === "LMDB") {
      const folder = tempDir();
      return {
        location: folder,
        flip: async (bytes: Uint8Array, _table, _column, offset?: number) =>
          flipInFile(folder, bytes, offset),
      };
    }
    const { url, sql } = await database(context);
    async function flip(bytes: Uint8Array, table: string, column: string, offset = bytes.length - 1) {
      const found = `position('\\x${Buffer.from(bytes).toString("hex")}' IN ${column})`;
      const at = `${found} - 1 + ${offset}`;
      const flipped = `set_byte(${column}, ${at}, get_byte(${column}, ${at}) # 1)`;
      expect(
        await sql(`UPDATE sello_log.${table} SET ${column} = ${flipped} WHERE ${found} > 0 RETURNING 1`),
      ).not.toEqual([]);
    }
    return { location: url, flip };
  }

  test.for(Object.keys(ROT))("the log does not start over a flipped bit in %s", async (what, context) => {
    const { location, flip } = await place(context);
    const log = await writtenLog(location);
    const [bytesOf, table, column] = ROT[what];
    await flip(bytesOf(log), table, column);
    await expect(log.reopen()).rejects.toMatchObject(DAMAGED);
  });

  test("the last leaf's time, which every later one would inherit, is checked even though it is signed", async (context) => {
    const { location, flip } = await place(context);
    const log = await writtenLog(location, { isTailSigned: true });
    await flip(log.leaves[313].bytes, "leaves", "leaf", 4);
    await expect(log.reopen()).rejects.toMatchObject(DAMAGED);
  });

  test("a rotten old leaf is never given as a placement, and nothing signed later rests on it", async (context) => {
    const { location, flip } = await place(context);
    const { reopen, leaves, sent, trusted } = await writtenLog(location);
    await flip(leaves[1].bytes, "leaves", "leaf", 8);
    const log = await reopen();
    await expect(log.append([sent[0]])).rejects.toMatchObject(DAMAGED);
    expect(await publish(log, trusted, [envelope()])).toMatchObject([{ index: 314 }]);
  });
});

test.each([
  ["its root", (note: string) => note.split("\n")[2].slice(0, 20)],
  ["the JSON around it", () => '{"size":308,"note"'],
  ["the size beside it", () => '{"size":308'],
])("the log does not start over a last checkpoint with a flipped bit in %s", async (_, part) => {
  const folder = tempDir();
  const { reopen, signed } = await writtenLog(folder);
  flipInFile(folder, utf8(part(signed.note)));
  await expect(reopen()).rejects.toMatchObject(DAMAGED);
});

// The last few pages may be free, and a file that ends cleanly before them is sound.
test.each([
  [0.1, 0],
  [0.5, 0],
  [0.75, 0],
  [0.9, 100],
  [1, 100],
])("a file cut to %d of its pages, less %d bytes, is refused by name", async (share, bytes) => {
  const folder = tempDir();
  await writtenLog(folder);
  const path = join(folder, "data.mdb");
  truncateSync(path, Math.floor((statSync(path).size / 4096) * share) * 4096 - bytes);
  await expect(openLogStore(folder)).rejects.toMatchObject({
    ...DAMAGED,
    message: expect.stringContaining("cut short"),
  });
});

test("a running log stops at a leaf that does not read back, and goes on once it does", async () => {
  const { open, store, trusted, codes } = rig();
  const log = await open({ quorumWaitMs: 200 });
  await expect
    .poll(() => publish(log, trusted, [envelope()]), PATIENT)
    .toMatchObject([{ index: expect.any(Number) }]);
  const { size } = await store.readSigned();
  const { readLeaves } = store;
  const rot = vi
    .spyOn(store, "readLeaves")
    .mockImplementation(async (indexes) => (await readLeaves(indexes)).map((leaf) => leaf.toReversed()));
  expect((await log.append([envelope()])).proof).toBeNull();
  await expect.poll(codes, PATIENT).toContain("store-damaged");
  await expect(log.append([envelope()])).rejects.toMatchObject({ ...DAMAGED, status: 503 });
  expect((await store.readSigned()).size).toBe(size);
  rot.mockRestore();
  await expect.poll(async () => (await store.readWitnessed()).size, PATIENT).toBe(size + 2);
});
