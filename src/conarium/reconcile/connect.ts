import { SelloError } from "../../error.ts";
import { locatePostgres, type Query } from "../../io/postgres.ts";

const QUERY_TIMEOUT_MS = 60_000;

/** Runs `work` on one connection. Without a URL the PG variables say where. No error holds the password. */
export async function connected<T>(url: string | undefined, work: (query: Query) => Promise<T>): Promise<T> {
  const { pg, config, failure } = await locatePostgres(url, "a snapshot");
  // Unheard, a connection that drops would end the process. The query in flight fails too.
  const client = new pg.Client({ ...config, query_timeout: QUERY_TIMEOUT_MS }).on("error", () => {});
  const failed = (cause: unknown): never => {
    throw new SelloError("database-failed", failure(cause));
  };
  try {
    await client.connect().catch(failed);
    return await work((text, values) => client.query(text, values).then(({ rows }) => rows, failed));
  } finally {
    await client.end();
  }
}
