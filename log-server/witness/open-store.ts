import { isDatabaseUrl } from "../store/database.ts";
import { openLmdbWitnessStore } from "./lmdb-store.ts";
import { openPostgresWitnessStore } from "./postgres-store.ts";
import type { WitnessStore } from "./store.ts";

/** Opens or makes a witness's store, in a folder or at a `postgres://` URL. */
export async function openWitnessStore(location: string): Promise<WitnessStore> {
  return isDatabaseUrl(location) ? openPostgresWitnessStore(location) : openLmdbWitnessStore(location);
}
