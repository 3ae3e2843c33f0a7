import type { ClientConfig, QueryResultRow } from "pg";
import { messageOf, SelloError } from "../error.ts";
import { hasErrorCode } from "./files.ts";

export const CONNECT_TIMEOUT_MS = 10_000;
export const POSTGRES_URL = /^\s*postgres(ql)?:\/\//i;
/** After a bare / ? or #, part of a password would be read, and reported, as the host or the database. */
const SPLIT_PASSWORD = /^[^/]*\/\/[^/?#@]*:([^/?#@]*[/?#].*|[^/?#]*[/?#][^=]*)@/;

export type Query = <Row extends QueryResultRow>(text: string, values?: unknown[]) => Promise<Row[]>;

/** What it takes to connect to one database, and to speak of it without its password. */
interface Postgres {
  pg: typeof import("pg").default;
  config: ClientConfig;
  /** Such as `the database shop at db:5432`. */
  name: string;
  /** The message for a connection or a query that failed. */
  failure(cause: unknown): string;
}

/**
 * Loads the optional package `pg` and checks a URL. Without one, the PG variables say where.
 *
 * @param purpose What needs the database, such as `a snapshot`.
 */
export async function locatePostgres(url: string | undefined, purpose: string): Promise<Postgres> {
  const { default: pg } = await import("pg").catch((cause) => {
    if (!hasErrorCode(cause, "ERR_MODULE_NOT_FOUND")) throw cause;
    throw new SelloError("pg-missing", `${purpose} needs the package "pg"; run "npm install pg"`);
  });
  const malformed = new SelloError(
    "usage",
    "the database's URL is malformed; write postgres://user:password@host:port/database, and percent-encode any / ? # or @ in the password",
  );
  if (url !== undefined && (!POSTGRES_URL.test(url) || SPLIT_PASSWORD.test(url))) throw malformed;
  const config = {
    connectionString: url?.trim(),
    fallback_application_name: "sello",
    keepAlive: true,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
  };
  let name: string;
  try {
    const { host, port, database } = new pg.Client(config);
    name = `the database ${database} at ${host}:${port}`;
  } catch (thrown) {
    // These may hold the URL. Others are such as a certificate's missing file.
    if (thrown instanceof TypeError || thrown instanceof URIError) throw malformed;
    throw new SelloError("usage", `the database's URL cannot be used: ${messageOf(thrown)}`);
  }
  // A host with several addresses fails with a code and no message.
  const failure = (cause: unknown): string =>
    `${name} failed: ${messageOf(cause) || (cause as { code?: string }).code}`;
  return { pg, config, name, failure };
}
