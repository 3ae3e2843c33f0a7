import type { Client, QueryResultRow } from "pg";
import { messageOf, SelloError } from "../../error.ts";
import { hasErrorCode } from "../../io/files.ts";

const CONNECT_TIMEOUT_MS = 10_000;
const QUERY_TIMEOUT_MS = 60_000;
/** With an `@` after the host, part of a password would be read, and reported, as the host or the database. */
const WELL_FORMED = /^postgres(ql)?:\/\/[^/?#]*([/?#][^@]*)?$/i;

export type Query = <Row extends QueryResultRow>(text: string, values?: unknown[]) => Promise<Row[]>;

/** Runs `work` on one connection. Without a URL the PG variables say where. No error holds the password. */
export async function connected<T>(url: string | undefined, work: (query: Query) => Promise<T>): Promise<T> {
  // Unheard, a connection that drops would end the process. The query in flight fails too.
  const client = (await createClient(url?.trim())).on("error", () => {});
  const failed = (thrown: unknown): never => {
    const reason = messageOf(thrown) || (thrown as { code?: string }).code;
    const { database, host, port } = client;
    throw new SelloError("database-failed", `the database ${database} at ${host}:${port} failed: ${reason}`);
  };
  try {
    await client.connect().catch(failed);
    return await work((text, values) => client.query(text, values).then(({ rows }) => rows, failed));
  } finally {
    await client.end();
  }
}

async function createClient(connectionString: string | undefined): Promise<Client> {
  const { default: pg } = await import("pg").catch((cause) => {
    if (!hasErrorCode(cause, "ERR_MODULE_NOT_FOUND")) throw cause;
    throw new SelloError("pg-missing", `a snapshot needs the package "pg"; run "npm install pg"`);
  });
  try {
    if (connectionString === undefined || WELL_FORMED.test(connectionString)) {
      return new pg.Client({
        connectionString,
        fallback_application_name: "sello",
        connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
        query_timeout: QUERY_TIMEOUT_MS,
      });
    }
  } catch (thrown) {
    // A certificate's file may be missing. Any other error may hold the URL.
    if (thrown instanceof Error && "syscall" in thrown) throw thrown;
  }
  throw new SelloError(
    "usage",
    "the database's URL is malformed; write postgres://user:password@host:port/database, and percent-encode any other / ? # or @",
  );
}
