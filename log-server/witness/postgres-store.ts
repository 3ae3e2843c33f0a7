import type { Query } from "../../src/io/postgres.ts";
import { openDatabase, plainBytes } from "../store/database.ts";
import { isSameValue, type WitnessStore } from "./store.ts";

const TABLES = "CREATE TABLE sello_witness.state (key text PRIMARY KEY, value bytea NOT NULL)";
const PUT =
  "INSERT INTO sello_witness.state VALUES ($1, $2) ON CONFLICT (key) DO UPDATE SET value = excluded.value";

/** A witness's store in a PostgreSQL database, which several processes may share. */
export async function openPostgresWitnessStore(url: string): Promise<WitnessStore> {
  const { read, locked, close } = await openDatabase(url, { kind: "witness", version: 1, tables: TABLES });
  return {
    get: (key) => get(read, key),
    async put(key, value) {
      await locked("witness", (query) => query(PUT, [key, value]));
    },
    swap: (key, old, value) =>
      locked("witness", async (query) => {
        if (!isSameValue(await get(query, key), old)) return false;
        await query(PUT, [key, value]);
        return true;
      }),
    close,
  };
}

async function get(query: Query, key: string): Promise<Uint8Array | undefined> {
  const [row] = await query<{ value: Buffer }>("SELECT value FROM sello_witness.state WHERE key = $1", [key]);
  return row && plainBytes(row.value);
}
