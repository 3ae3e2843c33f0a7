import { isDatabaseUrl } from "./database.ts";
import { openLmdbLogStore } from "./lmdb.ts";
import type { LogStore } from "./log-store.ts";
import { openPostgresLogStore } from "./postgres.ts";

/** Opens or makes a log's store, in a folder or at a `postgres://` URL. Never print the location: it may hold a password. */
export async function openLogStore(location: string): Promise<LogStore> {
  return isDatabaseUrl(location) ? openPostgresLogStore(location) : openLmdbLogStore(location);
}
