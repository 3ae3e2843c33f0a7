import { describe, expect, test } from "vitest";
import { toHex } from "../../src/crypto/bytes.ts";
import { Denied } from "../../src/index.ts";
import { hashRequest, hashResponse } from "../../src/service/http/index.ts";
import { FORMS, sha, start, ZIPPED } from "./apps.ts";
import { eventually } from "./serving.ts";

const TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
const post = { method: "POST", body: '{ "order": 7, "note": "é" }' };

describe.each(FORMS)("%s", (form) => {
  test("a client recomputes both hashes, and the response names the receipt", async () => {
    const { call, url, receipts } = await start(form);
    const response = await call("/json?key=secret", { ...post, headers: { traceparent: TRACEPARENT } });
    const body = await response.clone().text();
    expect(body).toBe('{"got":{"order":7,"note":"é"}}');
    expect(response.headers.get("content-length")).toBe("31");

    const [receipt, ...others] = await receipts();
    expect(others).toEqual([]);
    expect(receipt).toMatchObject({
      actionType: "http.POST /json",
      status: "success",
      inputHash: sha("POST /json?key=secret\n", post.body),
      outputHash: sha("201\n", body),
      fields: { order: 7, "http.status": 201, "sello.traceparent": TRACEPARENT },
    });
    expect(receipt?.outcome).toBeUndefined();
    expect(toHex(await hashRequest({ ...post, url: `${url}/json?key=secret#part` }))).toBe(
      receipt?.inputHash,
    );
    expect(toHex(await hashResponse(response))).toBe(receipt?.outputHash);
    expect(JSON.parse(response.headers.get("sello-receipt") ?? "")).toMatchObject({ seq: receipt?.seq });
  });

  test("the status decides between success, denied and error, and HEAD, 204 and 304 hash no body", async () => {
    const { call, receipts } = await start(form);
    for (const code of [204, 304, 401, 403, 404, 503])
      expect((await call(`/status/${code}`)).status).toBe(code);
    await call("/status/200", { method: "HEAD" });
    expect((await call("/throw")).status).toBe(500);
    expect((await call("/deny")).status).toBe(403);
    expect(await receipts()).toMatchObject([
      { status: "success", outputHash: sha("204\n") },
      { status: "success", outputHash: sha("304\n") },
      { status: "denied", fields: { "sello.reason": "http-401" } },
      { status: "denied", outputHash: "0".repeat(64) },
      { status: "error", outputHash: sha("404\ntext") },
      { status: "error" },
      { actionType: "http.HEAD /status/200", inputHash: sha("HEAD /status/200\n"), outputHash: sha("200\n") },
      { status: "error", fields: { "http.status": 500 } },
      { status: "denied" },
    ]);
  });

  test("no handler runs without one valid token, and an authentic one gets its denial", async () => {
    const { call, url, raw, head, issue, state, receipts } = await start(form);
    const missing = await fetch(`${url}/status/200`);
    expect([missing.status, missing.headers.get("www-authenticate")]).toEqual([401, "Bearer"]);
    const expired = await call("/status/200", {
      headers: { authorization: `bearer ${issue({ lifetimeSeconds: -1 })}` },
    });
    expect(expired.headers.get("www-authenticate")).toContain('error="invalid_token"');
    expect(await expired.json()).toMatchObject({ status: 401, code: "token-expired", receipt: { seq: 1 } });
    const twice = raw(head("GET /status/200", `authorization: Bearer ${issue()}`));
    await eventually(() => twice.text).toMatch(/^HTTP\/1.1 400.*token-ambiguous/s);
    expect(state.ran).toBe(0);
    expect(await receipts()).toMatchObject([
      { status: "denied", fields: { "sello.reason": "token-expired" } },
    ]);
  });

  test("a preflight is answered by CORS middleware in front, and never reaches a handler behind", async () => {
    const { url, state } = await start(form);
    const headers = { origin: "https://app.example", "access-control-request-method": "POST" };
    expect((await fetch(`${url}/cors`, { method: "OPTIONS", headers })).status).toBe(204);
    expect((await fetch(`${url}/status/200`, { method: "OPTIONS", headers })).status).toBe(401);
    const refused = await fetch(`${url}/cors`, { method: "POST" });
    expect([refused.status, refused.headers.get("access-control-allow-origin")]).toEqual([401, "*"]);
    expect(state.ran).toBe(0);
  });

  test("a rule that gives undefined for a missing claim denies", async () => {
    const { call, state, receipts } = await start(form, {
      authorize: (_, { claims }) => (claims.scope as string)?.includes("write"),
    });
    expect(await (await call("/json", post)).json()).toMatchObject({ status: 403, code: "policy-denied" });
    expect(state.ran).toBe(0);
    expect(await receipts()).toMatchObject([{ status: "denied" }]);
  });

  test("mounted twice, it fails the request and does not count it twice", async () => {
    const { call, state, receipts } = await start(form);
    expect(await (await call("/twice", post)).json()).toMatchObject({ code: "already-notarized" });
    expect(state.ran).toBe(0);
    expect(await receipts()).toMatchObject([{ status: "error", inputHash: sha("POST /twice\n", post.body) }]);
  });

  test("the author names the action, adds fields and denies", async () => {
    let calls = 0;
    const { call, state, receipts } = await start(form, {
      actionType: () => "shop.refund",
      authorize(_, { fields }) {
        fields.attempt = ++calls;
        if (calls === 1) throw new Denied("too much", "over-limit");
        return calls !== 2;
      },
    });
    expect(await (await call("/json", post)).json()).toMatchObject({ status: 403, code: "over-limit" });
    expect((await call("/json", post)).status).toBe(403);
    expect((await call("/json", post)).status).toBe(201);
    expect(state.ran).toBe(1);
    expect(await receipts()).toMatchObject([
      {
        status: "denied",
        inputHash: sha("POST /json\n", post.body),
        fields: { "sello.reason": "over-limit" },
      },
      { status: "denied", fields: { attempt: 2, "sello.reason": "policy-denied" } },
      { status: "success", actionType: "shop.refund" },
    ]);
  });

  test("a body parser in front fails the request, naming the cause", async () => {
    const { call, state } = await start(form);
    expect(await (await call("/parsed-first", post)).json()).toMatchObject({
      status: 500,
      code: "body-already-read",
    });
    expect(state.ran).toBe(0);
  });

  test("a body that arrived during slow middleware in front is hashed", async () => {
    const { call, receipts } = await start(form);
    expect((await call("/delayed", post)).status).toBe(201);
    expect(await receipts()).toMatchObject([{ inputHash: sha("POST /delayed\n", post.body) }]);
  });

  test("a long path is cut in the action type and whole in the hash", async () => {
    const { call, receipts } = await start(form);
    const path = `/${"a".repeat(4000)}`;
    await call(path);
    const actionType = `${`http.GET ${path}`.slice(0, 509)}...`;
    expect(await receipts()).toMatchObject([{ actionType, inputHash: sha(`GET ${path}\n`) }]);
  });

  test("a response that is already compressed is hashed so, and the receipt says so", async () => {
    const { call, receipts } = await start(form);
    expect(await (await call("/zipped")).text()).toBe("zipped");
    expect(await receipts()).toMatchObject([
      { outputHash: sha("200\n", ZIPPED), fields: { "http.content-encoding": "gzip" } },
    ]);
  });

  test("pipelined requests on one connection each get their own receipt", async () => {
    const { raw, head, state, receipts } = await start(form);
    const bodies = Array.from({ length: 20 }, (_, i) => `{"order":${i + 10}}`);
    const posts = bodies.map(
      (body) => head("POST /json", "Content-Type: application/json", "Content-Length: 12") + body,
    );
    const client = raw(head("GET /slow") + posts.join("") + head("GET /status/204", "Connection: close"));
    await eventually(() => state.ran).toBeGreaterThan(1);
    state.gate.open();
    await client.closed;
    expect(client.text.match(/done|{"order":\d+}/g)).toEqual(["done", ...bodies]);
    const hashes = (await receipts()).map(({ inputHash }) => inputHash);
    expect(hashes).toHaveLength(22);
    expect(hashes).toEqual(expect.arrayContaining(bodies.map((body) => sha("POST /json\n", body))));
  });
});
