import { getRequestListener } from "@hono/node-server";
import express from "express";
import fc from "fast-check";
import { Hono } from "hono";
import { expect, test } from "vitest";
import { CallRefused, Denied, type Notary } from "../../src/index.ts";
import { guardHono, guardNode, refusalAnswer } from "../../src/service/http/index.ts";
import { testNotary } from "../support/notaries.ts";
import { listen } from "./serving.ts";

const apps = {
  Express: (notary: Notary) => express().use(guardNode(notary), (_, res) => res.send("in")),
  Hono: (notary: Notary) =>
    getRequestListener(new Hono().use(guardHono(notary)).all("*", (c) => c.text("in")).fetch),
};

test.each(Object.entries(apps))(
  "%s: the guard makes receipts only for authentic tokens that it stops",
  async (_, app) => {
    const { notary, token, issue, receipts } = await testNotary();
    const { url } = await listen(app(notary));
    const call = (bearer: string) =>
      fetch(`${url}/mcp?k=1`, { method: "POST", headers: { authorization: `Bearer ${bearer}` } });
    expect(await (await call(token)).text()).toBe("in");
    expect((await fetch(url)).headers.get("www-authenticate")).toBe("Bearer");
    expect((await call("not.a.token")).status).toBe(401);
    expect(await receipts()).toEqual([]);

    expect((await call(issue({ lifetimeSeconds: -1 }))).status).toBe(401);
    expect((await call(issue({ claims: { aud: "another.example" } }))).status).toBe(401);
    expect(await receipts()).toMatchObject([
      { actionType: "http.POST /mcp", status: "denied", fields: { "sello.reason": "token-expired" } },
      { actionType: "http.POST /mcp", status: "denied", fields: { "sello.reason": "token-audience" } },
    ]);
  },
);

test("any message stays inside its quotes in WWW-Authenticate", () => {
  const unit = fc.oneof(fc.constantFrom('"', "\\", "\r", "\n"), fc.string({ unit: "binary" }));
  fc.assert(
    fc.property(fc.string({ unit }), (message) => {
      const { headers, body } = refusalAnswer(new CallRefused(401, "token-expired", message));
      expect(headers["www-authenticate"]).toMatch(
        /^Bearer error="invalid_token", error_description="[ !#-[\]-~]*"$/,
      );
      expect(JSON.parse(body).detail).toBe(message);
    }),
  );
});

test("a full outbox invites a retry, and a denial by policy does not ask for another token", () => {
  expect(refusalAnswer(new CallRefused(503, "outbox-full", "full")).headers["retry-after"]).toBe("5");
  expect(refusalAnswer(new Denied()).headers).not.toHaveProperty("www-authenticate");
});
