import { createHash, timingSafeEqual } from "node:crypto";
import type { HttpBindings } from "@hono/node-server";
import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { z } from "zod";
import { SelloError } from "../src/error.ts";
import type { Place } from "../src/owner/evidence/format.ts";
import type { Trail } from "./trail.ts";
import { HOLD_MS } from "./wire.ts";

const MAX_CHOICE_BYTES = 8 * 1024 * 1024;
const choice = z.array(z.int());

const HEADERS = {
  "cache-control": "no-store",
  // The page brings the rest of its policy with it. This part can only be a header.
  "content-security-policy": "frame-ancestors 'none'",
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
};

interface ViewerAppOptions {
  html: string;
  secret: string;
  trail: Trail;
  evidence(receipts: Place[]): Promise<Uint8Array<ArrayBuffer>>;
  closing: AbortSignal;
}

type Env = { Bindings: HttpBindings };

/** The page, which holds no data, and under `/api` the data, for whoever has the secret. */
export function viewerApp({ html, secret, trail, evidence, closing }: ViewerAppOptions): Hono<Env> {
  const app = new Hono<Env>();
  const expected = digest(`Bearer ${secret}`);

  app.use(async (c, next) => {
    for (const [name, value] of Object.entries(HEADERS)) c.header(name, value);
    // Any site can point a name of its own at 127.0.0.1, and the browser then lets it read the answers.
    // The port is left free, since a tunnel may change it and no other site can own these names.
    if (!/^(127\.0\.0\.1|localhost)(:\d+)?$/i.test(c.env.incoming.headers.host ?? ""))
      return c.text('this host name is not served; open the address that "sello view" printed', 403);
    if (closing.aborted) return c.text('"sello view" is stopping', 503, { connection: "close" });
    return next();
  });
  app.get("/", (c) => c.html(html));

  app.use("/api/*", async (c, next) => {
    if (timingSafeEqual(digest(c.req.header("authorization") ?? ""), expected)) return next();
    return c.text('this needs the secret in the address that "sello view" printed', 401);
  });
  app.get("/api/changes", async (c) => {
    const since = Number(c.req.query("since")) || 0;
    if (c.req.query("hold") !== undefined) await trail.newsSince(since, HOLD_MS);
    return c.json(trail.changesSince(since));
  });
  app.get("/api/events/:id", (c) => {
    const event = trail.event(Number(c.req.param("id")));
    return event ? c.json(event) : c.text("the latest report has no such event", 404);
  });
  app.post("/api/evidence", bodyLimit({ maxSize: MAX_CHOICE_BYTES }), async (c) => {
    const { data: ids } = choice.safeParse(await c.req.json().catch(() => undefined));
    if (!ids) return c.text("the body must be a JSON list of event numbers", 400);
    const events = ids.map(trail.event);
    if (!events.every((event) => event !== undefined))
      return c.text("a chosen event is not in the latest report; choose again", 409);
    try {
      const file = await evidence(events.flatMap(({ receipts }) => receipts));
      return c.body(file, 200, { "content-type": "application/json" });
    } catch (thrown) {
      if (thrown instanceof SelloError) return c.text(`${thrown.message} [${thrown.code}]`, 422);
      throw thrown;
    }
  });
  return app;
}

/** Of one length whatever was sent, which a comparison in constant time needs. */
function digest(text: string): Buffer {
  return createHash("sha256").update(text).digest();
}
