import type { HttpBindings } from "@hono/node-server";
import { Hono, type MiddlewareHandler } from "hono";
import { readBounded } from "../io/bounded.ts";
import { guardHono } from "../service/http/guard.ts";
import type { Notary } from "../service/notary.ts";
import { LOOPBACK } from "../tlog/endpoint.ts";
import { ISSUE_ARGUMENTS, issueRequestOf } from "./arguments.ts";
import { type IssueRequest, PROBE_PATH, type Probes } from "./probes.ts";
import { CanaryRefused, invalidArguments } from "./refusal.ts";

const MAX_BODY_BYTES = 4096;
/** A cached page would give out a sentinel with no fetch on record, and a referrer would give out the URL. */
const HEADERS = {
  "cache-control": "no-store, no-cache, must-revalidate",
  pragma: "no-cache",
  expires: "0",
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
};

export interface AppParts {
  probes: Probes;
  notary: Notary | undefined;
  url: string;
  /** Answers at `/mcp`. */
  mcp?(request: Request): Promise<Response>;
}

/** The pages, and both tools as plain HTTP. */
export function canaryApp({ probes, notary, url, mcp }: AppParts): Hono<{ Bindings: HttpBindings }> {
  const app = new Hono<{ Bindings: HttpBindings }>({ strict: false });
  const guard: MiddlewareHandler = notary ? guardHono(notary) : (_, next) => next();
  const ownName = new URL(url).hostname;

  function isOurs(origin: string): boolean {
    const name = URL.canParse(origin) ? new URL(origin).hostname : "";
    return name === ownName || LOOPBACK.test(name);
  }

  // Otherwise any web page could reach a canary on loopback, through a name that it points there.
  app.use(async (c, next) => {
    const { host, origin } = c.env.incoming.headers;
    if (!isOurs(`http://${host}`) || (origin !== undefined && !isOurs(origin)))
      throw new CanaryRefused(
        403,
        "forbidden-host",
        "this Host or Origin is not the canary's URL or loopback",
      );
    await next();
  });
  app.get("/health", (c) => c.json({ ok: true, mode: "canary-probe" }, 200, HEADERS));
  if (mcp) app.all("/mcp", guard, (c) => mcp(c.req.raw));

  app.post(PROBE_PATH, guard, async (c) => {
    const request = { ...(await readIssueRequest(c.req.raw)), token: c.req.header("authorization") };
    return c.json(await probes.issue(request), 200, HEADERS);
  });

  app.get(`${PROBE_PATH}/:id/verify`, guard, async (c) => {
    // Hono routes HEAD as GET, and nobody would hear the verdict.
    if (c.req.method === "HEAD") return c.body(null, 405, { ...HEADERS, allow: "GET" });
    const {
      bucket: _bucket,
      reason,
      ...judgement
    } = await probes.verify({
      sessionId: c.req.param("id"),
      sentinel: c.req.query("sentinel") ?? "",
      token: c.req.header("authorization"),
    });
    return c.json({ ...judgement, detail: reason }, 200, HEADERS);
  });

  app.get(`${PROBE_PATH}/:id/:key?`, async (c) => {
    const page = await probes.visit({
      sessionId: c.req.param("id"),
      key: c.req.param("key"),
      address: c.env.incoming.socket.remoteAddress,
      userAgent: c.req.header("user-agent"),
      isHead: c.req.method === "HEAD",
    });
    return c.body(page, 200, { ...HEADERS, "content-type": "text/html; charset=utf-8" });
  });

  app.notFound(() => answerOf(new CanaryRefused(404, "not-found", `to begin, POST to ${PROBE_PATH}`)));
  app.onError((thrown) => {
    if (thrown instanceof CanaryRefused) return answerOf(thrown);
    throw thrown;
  });
  return app;
}

function answerOf({ status, wireCode, message, retryAfterSeconds }: CanaryRefused): Response {
  const headers = { ...HEADERS, ...(retryAfterSeconds && { "retry-after": `${retryAfterSeconds}` }) };
  // A 401 here is about a page's sealed token, which no credential of the fetcher's can mend.
  return Response.json(
    { ok: false, error: wireCode, message },
    { status: status === 401 ? 403 : status, headers },
  );
}

async function readIssueRequest({ body }: Request): Promise<IssueRequest> {
  const bytes = body ? await readBounded(body, MAX_BODY_BYTES) : new Uint8Array();
  if (!bytes) throw new CanaryRefused(413, "body-too-large", `a body may have ${MAX_BODY_BYTES} bytes`);
  try {
    const text = new TextDecoder().decode(bytes).trim();
    return issueRequestOf(ISSUE_ARGUMENTS.strict().parse(JSON.parse(text || "{}")));
  } catch {
    throw invalidArguments(
      'the body must be empty, or JSON with only "session_id" (text) and "ttl_seconds" (a number)',
    );
  }
}
