// A refund API whose every request gets a receipt. With `sello dev` running:
//   npx tsx examples/http-server.ts
//   curl -i --oauth2-bearer "$(cat .sello/token.jwt)" --json '{"order":7,"amount":20}' http://127.0.0.1:8081/refunds
//   npx sello reconstruct
// Outside a checkout, see docs/http.md.
import { serve } from "@hono/node-server";
import { Hono } from "hono";
import { Denied, openNotary } from "sello-receipts";
import { callOf, notarizeHono } from "sello-receipts/http";

const notary = await openNotary();
const app = new Hono();
app.use(notarizeHono(notary));

app.post("/refunds", async (c) => {
  const { order, amount } = await c.req.json<{ order: number; amount: number }>();
  callOf(c).fields.order = order;
  if (amount > 500) throw new Denied("refunds over 500 need a person", "over-limit");
  return c.json({ order, refunded: amount }, 201);
});

const server = serve(
  { fetch: app.fetch, hostname: "127.0.0.1", port: Number(process.env.PORT ?? 8081) },
  ({ port }) => console.log(`listening on http://127.0.0.1:${port}`),
);

for (const signal of ["SIGINT", "SIGTERM"]) {
  process.once(signal, () => {
    server.close();
    notary.close();
  });
}
