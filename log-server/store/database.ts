import type { Pool, PoolClient } from "pg";
import { SelloError } from "../../src/error.ts";
import { CONNECT_TIMEOUT_MS, locatePostgres, POSTGRES_URL, type Query } from "../../src/io/postgres.ts";

const STATEMENT_TIMEOUT_MS = 20_000;
/** How long a process that hangs, or is cut off, can keep the others waiting. */
const IDLE_TIMEOUT_MS = 10_000;
/** "sell", which sets our advisory locks apart from other programs'. */
const LOCK_SPACE = 0x73656c6c;
/** Processes of different releases must agree on these numbers. */
const LOCKS = { setup: 0, turn: 1, leaves: 2, checkpoints: 3, witness: 4 };
const BYTEA_OID = 17;

interface Database {
  read: Query;
  /**
   * A transaction under a lock, which those who wait get in order. It resolves once it is on disk.
   * If it rejects, it may have been committed all the same.
   */
  locked<T>(lock: keyof typeof LOCKS, work: (query: Query) => Promise<T>): Promise<T>;
  close(): Promise<void>;
}

interface Schema {
  kind: "log" | "witness";
  version: number;
  /** Makes the tables, in the schema `sello_<kind>`. */
  tables: string;
}

/** Whether a store's location is a database. Any other URL is refused, lest it become a folder's name. */
export function isDatabaseUrl(location: string): boolean {
  if (POSTGRES_URL.test(location)) return true;
  if (!/:\/\/|^\s*postgres(ql)?:|\bpassword\s*=/i.test(location)) return false;
  throw new SelloError("usage", "a store is a folder, or a URL such as postgres://user@host/database");
}

/** Connects, and makes the schema or checks its format. No message holds the URL's password. */
export async function openDatabase(url: string, schema: Schema): Promise<Database> {
  const { pg, config, name, failure } = await locatePostgres(url, "a PostgreSQL store");
  const pool = new pg.Pool({ ...config, query_timeout: STATEMENT_TIMEOUT_MS + CONNECT_TIMEOUT_MS });
  // Unheard, a connection that drops between queries would end the process. The pool replaces it.
  pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
  const unavailable = (cause: unknown): never => {
    throw new SelloError("store-unavailable", failure(cause), { cause });
  };
  const queryOn =
    (client: Pool | PoolClient): Query =>
    (text, values) =>
      client.query(text, values).then(({ rows }) => rows, unavailable);

  const database: Database = {
    read: queryOn(pool),
    async locked(lock, work) {
      const client = await pool.connect().catch(unavailable);
      const query = queryOn(client);
      try {
        // Set for each transaction, so that neither the server's defaults nor a pooler can undo it.
        await query(`
          BEGIN ISOLATION LEVEL READ COMMITTED;
          SET LOCAL statement_timeout = ${STATEMENT_TIMEOUT_MS};
          SET LOCAL idle_in_transaction_session_timeout = ${IDLE_TIMEOUT_MS};
          SELECT set_config('synchronous_commit', 'on', true)
            WHERE current_setting('synchronous_commit') <> 'remote_apply';
          SELECT pg_advisory_xact_lock(${LOCK_SPACE}, ${LOCKS[lock]})`);
        const result = await work(query);
        await query("COMMIT");
        client.release();
        return result;
      } catch (thrown) {
        // Closing the connection rolls back, whatever state it is in.
        client.release(true);
        throw thrown;
      }
    },
    close: () => pool.end(),
  };
  await database
    .locked("setup", (query) => claimSchema(query, schema, name))
    .catch(async (thrown) => {
      await pool.end();
      throw thrown;
    });
  return database;
}

async function claimSchema(query: Query, { kind, version, tables }: Schema, name: string): Promise<void> {
  const [server] = await query<{ fsync: string; schema: boolean; made: boolean }>(
    `SELECT current_setting('fsync') AS fsync, to_regnamespace('sello_${kind}') IS NOT NULL AS schema,
       to_regclass('sello_${kind}.format') IS NOT NULL AS made`,
  );
  if (server?.fsync !== "on") {
    throw new SelloError(
      "store-unsafe",
      `${name} has fsync off, so a power cut would undo writes; turn it on`,
    );
  }
  if (!server.schema) await query(`CREATE SCHEMA sello_${kind}`);
  if (!server.made) {
    await query(`${tables}; CREATE TABLE sello_${kind}.format AS SELECT ${version} AS version`);
  }
  const [found] = await query<{ version: number }>(`SELECT version FROM sello_${kind}.format`);
  if (found?.version === version) return;
  throw new SelloError(
    "store-format",
    `${name} holds a ${kind} store of format ${found?.version}, not ${version}; upgrade sello-receipts to open it`,
  );
}

/** A `bytea[]` parameter in PostgreSQL's binary form. pg would spell it in hex, at twice the size. */
export function byteaArray(items: readonly (Uint8Array | undefined)[]): Buffer {
  const array = Buffer.allocUnsafe(items.reduce((sum, item) => sum + 4 + (item?.length ?? 0), 20));
  let at = 0;
  // One dimension, which may hold nulls and counts from 1.
  for (const word of [1, 1, BYTEA_OID, items.length, 1]) at = array.writeInt32BE(word, at);
  for (const item of items) {
    at = array.writeInt32BE(item?.length ?? -1, at);
    if (!item) continue;
    array.set(item, at);
    at += item.length;
  }
  return array;
}

/** A Buffer's `slice` is a view, which code written for a Uint8Array does not expect. */
export function plainBytes({ buffer, byteOffset, length }: Uint8Array): Uint8Array {
  return new Uint8Array(buffer, byteOffset, length);
}
