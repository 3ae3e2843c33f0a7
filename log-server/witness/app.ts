import { Hono, type MiddlewareHandler } from "hono";
import { bodyLimit } from "hono/body-limit";
import { MAX_NOTE_BYTES } from "../../src/limits.ts";
import type { WitnessServer } from "./witness.ts";

/** The checkpoint, and the 63 hashes of the longest proof. */
const MAX_REQUEST_BYTES = MAX_NOTE_BYTES + 4096;

/** The C2SP witness protocol over HTTP, with its monitoring interface under the same prefix. */
export function witnessApp(witness: WitnessServer): Hono {
  const countingLimit = bodyLimit({
    maxSize: MAX_REQUEST_BYTES,
    // The unread body would be taken for the connection's next request.
    onError: (c) =>
      c.text(`request-too-large: the limit is ${MAX_REQUEST_BYTES} bytes\n`, 413, { connection: "close" }),
  });
  // Node holds a body to its announced length, and counting one takes a web stream that costs more than cosigning.
  const limit: MiddlewareHandler = (c, next) =>
    Number(c.req.header("content-length")) <= MAX_REQUEST_BYTES ? next() : countingLimit(c, next);
  return new Hono()
    .post("/add-checkpoint", limit, async (c) => {
      const { status, contentType, body } = await witness.addCheckpoint(await c.req.text());
      const headers = { "content-type": contentType, ...(status === 503 && { "retry-after": "1" }) };
      return new Response(body, { status, headers });
    })
    .get("/:originHash{[0-9a-f]{64}}/:what", async (c) => {
      const { originHash, what } = c.req.param();
      const text = (what === "checkpoint" || what === "fork") && (await witness.kept(originHash, what));
      return text ? c.text(text, 200, { "cache-control": "no-store" }) : c.notFound();
    });
}
