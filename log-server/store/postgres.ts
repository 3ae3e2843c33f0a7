import { joinBytes } from "../../src/crypto/bytes.ts";
import type { Query } from "../../src/io/postgres.ts";
import { HASH_BYTES } from "../../src/tlog/merkle.ts";
import type { BucketRecord } from "../../src/tlog/reference-index.ts";
import { byteaArray, openDatabase, plainBytes } from "./database.ts";
import {
  DIGEST_BYTES,
  type KeptCheckpoint,
  type LogIdentity,
  type LogStore,
  lastLeafOf,
  planWitnessed,
  type StoredCheckpoint,
  storeDamaged,
} from "./log-store.ts";

// Format 1. The head is the end of `leaves`. Ciphertext and hashes do not compress, so nothing tries.
const TABLES = `
  CREATE TABLE sello_log.leaves (
    index bigint PRIMARY KEY, bucket integer, reference bytea, digest bytea,
    hashes bytea NOT NULL, leaf bytea NOT NULL);
  ALTER TABLE sello_log.leaves ALTER leaf SET STORAGE EXTERNAL;
  CREATE INDEX ON sello_log.leaves (bucket, index) WHERE bucket IS NOT NULL;
  CREATE UNIQUE INDEX ON sello_log.leaves (digest) WHERE digest IS NOT NULL;
  CREATE TABLE sello_log.chains (size bigint PRIMARY KEY, chains bytea NOT NULL);
  ALTER TABLE sello_log.chains ALTER chains SET STORAGE EXTERNAL;
  CREATE TABLE sello_log.kept (size bigint PRIMARY KEY, value json NOT NULL);
  CREATE TABLE sello_log.state (name text PRIMARY KEY, value json NOT NULL)`;

const SIZE = "SELECT coalesce(max(index) + 1, 0) AS size FROM sello_log.leaves";
const REPLACE_STATE = `INSERT INTO sello_log.state AS old VALUES ($1, $2)
  ON CONFLICT (name) DO UPDATE SET value = excluded.value`;

/** A log's store in a PostgreSQL database, which processes on many machines may share. */
export async function openPostgresLogStore(url: string): Promise<LogStore> {
  const { read, locked, close } = await openDatabase(url, { kind: "log", version: 1, tables: TABLES });

  async function readColumn(column: "leaf" | "hashes", indexes: readonly number[]): Promise<Uint8Array[]> {
    if (indexes.length === 0) return [];
    // As a subquery this always uses the index. As a join, it may scan the table.
    const rows = await read<{ bytes: Buffer | null }>(
      `SELECT (SELECT ${column} FROM sello_log.leaves WHERE index = wanted) AS bytes
       FROM unnest($1::bigint[]) WITH ORDINALITY AS asked (wanted, n) ORDER BY n`,
      [`{${indexes}}`],
    );
    return rows.map(({ bytes }, i) => {
      if (!bytes) throw storeDamaged(`leaf ${indexes[i]} is missing`);
      return plainBytes(bytes);
    });
  }

  async function readRecordsWhere(clauses: string, values: number[]): Promise<BucketRecord[]> {
    const rows = await read<{ index: string; reference: Buffer }>(
      `SELECT index, reference FROM sello_log.leaves WHERE index >= $1 AND index < $2 AND ${clauses}`,
      values,
    );
    return rows.map(({ index, reference }) => ({ index: Number(index), reference: plainBytes(reference) }));
  }

  return {
    claim: (identity) =>
      locked("checkpoints", async (query) => {
        await query("INSERT INTO sello_log.state VALUES ('identity', $1) ON CONFLICT DO NOTHING", [identity]);
        return (await readState<LogIdentity>(query, "identity")) as LogIdentity;
      }),
    async readEra() {
      const [row] = await read<{ era: string }>(
        `SELECT concat(pg_postmaster_start_time() AT TIME ZONE 'UTC', ' ', pg_relation_filenode('sello_log.leaves')) AS era`,
      );
      return row?.era as string;
    },
    readSize: () => readSize(read),
    inTurn: (work) => locked("turn", () => work()),
    commit: ({ start, leaves, chains }) => {
      const columns = [
        `{${leaves.map(({ receipt }) => receipt?.bucket ?? "NULL")}}`,
        byteaArray(leaves.map(({ receipt }) => receipt?.reference)),
        byteaArray(leaves.map(({ receipt }) => receipt?.digest.subarray(0, DIGEST_BYTES))),
        byteaArray(leaves.map(({ hashes }) => (hashes.length === 1 ? hashes[0] : joinBytes(hashes)))),
        byteaArray(leaves.map(({ bytes }) => bytes)),
      ];
      return locked("leaves", async (query) => {
        if ((await readSize(query)) !== start) return false;
        await query(
          `INSERT INTO sello_log.leaves SELECT $1::bigint + n - 1, bucket, reference, digest, hashes, leaf
           FROM unnest($2::integer[], $3::bytea[], $4::bytea[], $5::bytea[], $6::bytea[])
             WITH ORDINALITY AS batch (bucket, reference, digest, hashes, leaf, n)`,
          [start, ...columns],
        );
        if (chains)
          await query("INSERT INTO sello_log.chains VALUES ($1, $2)", [start + leaves.length, chains]);
        return true;
      });
    },

    readLeaves: (indexes) => readColumn("leaf", indexes),
    async readHashes(nodes) {
      const indexes = [...new Set(nodes.map(lastLeafOf))];
      const rows = new Map((await readColumn("hashes", indexes)).map((row, i) => [indexes[i], row]));
      return nodes.map((node) =>
        (rows.get(lastLeafOf(node)) as Uint8Array).subarray(
          node.level * HASH_BYTES,
          (node.level + 1) * HASH_BYTES,
        ),
      );
    },
    async findReceipts(keys) {
      const rows = await read<{ n: string; index: string }>(
        `SELECT n, index FROM unnest($1::bytea[]) WITH ORDINALITY AS asked (wanted, n),
           LATERAL (SELECT index FROM sello_log.leaves WHERE digest = wanted LIMIT 1) AS found`,
        [byteaArray(keys.map(({ digest }) => digest.subarray(0, DIGEST_BYTES)))],
      );
      const found: (number | undefined)[] = keys.map(() => undefined);
      for (const { n, index } of rows) found[Number(n) - 1] = Number(index);
      return found;
    },
    readRecords: (start, end) => readRecordsWhere("reference IS NOT NULL ORDER BY index", [start, end]),
    readBucket: (bucket, start, end, limit) =>
      readRecordsWhere("bucket = $3 ORDER BY index LIMIT $4", [start, end, bucket, limit]),
    async readChains(after, atMost) {
      const [found] = await read<{ size: string; chains: Buffer }>(
        "SELECT size, chains FROM sello_log.chains WHERE size > $1 AND size <= $2 ORDER BY size DESC LIMIT 1",
        [after, atMost],
      );
      return found && { size: Number(found.size), chains: plainBytes(found.chains) };
    },

    saveSigned: (checkpoint) =>
      locked("checkpoints", async (query) => {
        await query(`${REPLACE_STATE} WHERE (old.value->>'size')::bigint < $3`, [
          "signed",
          checkpoint,
          checkpoint.size,
        ]);
      }),
    readSigned: () => readState<StoredCheckpoint>(read, "signed"),
    saveWitnessed: (checkpoint) =>
      locked("checkpoints", async (query) => {
        const [last] = await query<{ value: KeptCheckpoint }>(
          "SELECT value FROM sello_log.kept ORDER BY size DESC LIMIT 1",
        );
        const { isNewest, keep, drop } = planWitnessed(last?.value, checkpoint);
        if (isNewest) await query(REPLACE_STATE, ["witnessed", checkpoint]);
        if (!keep) return;
        await query(
          `WITH dropped AS (DELETE FROM sello_log.kept WHERE size = $3)
           INSERT INTO sello_log.kept VALUES ($1, $2) ON CONFLICT (size) DO UPDATE SET value = excluded.value`,
          [keep.size, keep, drop],
        );
      }),
    readWitnessed: () => readState<StoredCheckpoint>(read, "witnessed"),
    async readKept(index) {
      const [found] = await read<{ value: KeptCheckpoint }>(
        "SELECT value FROM sello_log.kept WHERE size > $1 ORDER BY size LIMIT 1",
        [index],
      );
      return found?.value;
    },
    close,
  };
}

async function readSize(query: Query): Promise<number> {
  return Number((await query<{ size: string }>(SIZE))[0]?.size);
}

async function readState<T>(query: Query, name: string): Promise<T | undefined> {
  return (await query<{ value: T }>("SELECT value FROM sello_log.state WHERE name = $1", [name]))[0]?.value;
}
