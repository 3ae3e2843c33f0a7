import { join } from "node:path";
import { Hono } from "hono";
import { touches, withConarium } from "../../src/conarium/index.ts";
import { listen } from "../../src/io/listen.ts";
import { callOf, notarizeHono } from "../../src/service/http/index.ts";
import { openNotary } from "../../src/service/open-notary.ts";

// An HTTP service that keeps a chain. `/hang` never answers.
const [dir = "", path = ""] = process.argv.slice(2);
const notary = await withConarium(await openNotary({ dir }), {
  path,
  key: join(dir, "service.key.json"),
  source: "shop",
});
const app = new Hono().use(notarizeHono(notary)).post("/:what", async (c) => {
  touches(callOf(c), "public.orders");
  if (c.req.param("what") === "hang") await new Promise(() => console.log("hanging"));
  return c.text(await c.req.text());
});
console.log(`listening on ${(await listen(app)).url}`);
