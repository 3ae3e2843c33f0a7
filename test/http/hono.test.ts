import { getRequestListener, type HttpBindings } from "@hono/node-server";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { compress } from "hono/compress";
import { expect, test } from "vitest";
import { notarizeHono } from "../../src/service/http/index.ts";
import { testNotary } from "../support/notaries.ts";
import { sha } from "./apps.ts";
import { eventually, listen } from "./serving.ts";

test("it works under app.request, with no server", async () => {
  const { notary, token, receipts } = await testNotary();
  const app = new Hono().use(notarizeHono(notary)).post("/", async (c) => c.text(await c.req.raw.text()));
  const response = await app.request("/", {
    method: "POST",
    body: "echo",
    headers: { authorization: token },
  });
  expect(await response.text()).toBe("echo");
  expect(await receipts()).toMatchObject([{ inputHash: sha("POST /\necho"), outputHash: sha("200\necho") }]);
});

test("behind compress and bodyLimit, the hashes are of what the client sent and fetch gave it", async () => {
  const { notary, token, receipts } = await testNotary();
  const app = new Hono().use(compress(), bodyLimit({ maxSize: 10_000 }), notarizeHono(notary));
  const { url } = await listen(
    getRequestListener(app.post("/", async (c) => c.text(await c.req.text())).fetch),
  );
  const text = "squeeze ".repeat(500);
  for (const body of [text, new Blob([text]).stream()]) {
    const init = { method: "POST", body, duplex: "half", headers: { authorization: token } };
    const response = await fetch(url, init);
    expect([response.headers.get("content-encoding"), await response.text()]).toEqual(["gzip", text]);
  }
  const hashes = { inputHash: sha("POST /\n", text), outputHash: sha("200\n", text) };
  expect(await receipts()).toMatchObject([hashes, hashes]);
});

test("a handler that writes to Node's response itself gets a receipt that claims no output", async () => {
  const { notary, token, receipts } = await testNotary();
  const app = new Hono<{ Bindings: HttpBindings }>().use(notarizeHono(notary)).get("/", (c) => {
    c.env.outgoing.writeHead(500).end("direct");
    return RESPONSE_ALREADY_SENT;
  });
  const { url } = await listen(getRequestListener(app.fetch));
  expect(await (await fetch(url, { headers: { authorization: token } })).text()).toBe("direct");
  await eventually(() => notary.status().running).toBe(0);
  expect(await receipts()).toMatchObject([
    { status: "error", outcome: "unhashable", outputHash: "0".repeat(64) },
  ]);
});
