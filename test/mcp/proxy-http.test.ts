import type { IncomingHttpHeaders, RequestListener } from "node:http";
import { describe, expect, test } from "vitest";
import { callHashes, RECEIPT_KEY } from "../../src/service/mcp/index.ts";
import { hashHex, testNotary } from "../support/notaries.ts";
import { startProxy } from "./proxies.ts";
import {
  bearer,
  connectClient,
  type Either,
  listenerFor,
  messagesOf,
  PATIENT,
  post,
  SETUPS,
  type Setup,
  serve,
  shop,
  shopState,
  summary,
  text,
  toolCall,
} from "./servers.ts";

async function inFrontOf(listener: RequestListener, forwardToken?: boolean) {
  const made = await testNotary();
  const upstream = await serve(listener);
  const proxy = await startProxy(made.notary, upstream.url, { forwardToken, cancelGraceMs: 1000 });
  const settled = () => expect.poll(() => made.notary.status().running, PATIENT).toBe(0);
  const call = (headers = {}) =>
    post(proxy.url, toolCall(1, "a"), { headers: { ...bearer(made.token), ...headers } });
  return { ...made, ...proxy, upstream, settled, call };
}

async function start(setup: Setup, transportOptions = {}, extend = (_: Either) => {}) {
  const state = shopState();
  const make = () => {
    const server = shop(setup.major, state);
    extend(server);
    return server;
  };
  const front = await inFrontOf(listenerFor(setup, make, transportOptions));
  const begun = () => expect.poll(() => state.ran, PATIENT).toContain("slow");
  return { ...front, ...state, ...(await connectClient(setup, front.url, front.token)), begun };
}

describe.each([SETUPS[0], SETUPS[1], SETUPS[5]])("in front of $name", (setup) => {
  test("a call's receipt holds what crossed the wire", async () => {
    const { client, callTool, receipts } = await start(setup);
    await client.listTools();
    const params = { name: "pay", arguments: { to: " ann " } };
    const result = await callTool(params);
    expect(result).toMatchObject({ ...text("paid 5 to ann"), _meta: { [RECEIPT_KEY]: { seq: 1 } } });
    expect(await receipts()).toMatchObject([callHashes({ method: "tools/call", params }, { result })]);
  });

  test("the server is still read after the client hangs up", async () => {
    const { post, callTool, seen, begun, release, settled, receipts } = await start(setup);
    const abort = new AbortController();
    const { signal } = abort;
    const asked = (
      "modern" in setup
        ? callTool({ name: "slow" }, { signal })
        : messagesOf(post(toolCall(9, "slow"), { signal }))
    ).catch(() => {});
    await begun();
    abort.abort();
    await asked;
    await expect.poll(() => seen.hangUps, PATIENT).toBe(1);
    release.open();
    await settled();
    expect(await receipts()).toMatchObject([
      { status: "success", outcome: "undelivered", outputHash: hashHex(text("done late")) },
    ]);
  });

  test("a server that dies in mid-call leaves an unknown outcome", async () => {
    const { callTool, upstream, begun, receipts } = await start(setup);
    const asked = expect(callTool({ name: "slow" })).rejects.toThrow(/outcome is unknown/);
    await begun();
    upstream.stop();
    await asked;
    expect(summary(await receipts())).toEqual(["mcp.tools/call.slow error interrupted"]);
  });
});

test("a cancellation reaches the tool, and a server that then stays silent leaves an unknown outcome", async () => {
  const { callTool, signals, begun, settled, receipts } = await start(SETUPS[0]);
  const abort = new AbortController();
  const asked = callTool({ name: "slow" }, { signal: abort.signal }).catch(() => {});
  await begun();
  abort.abort();
  await asked;
  await settled();
  await expect.poll(() => signals[0].aborted, PATIENT).toBe(true);
  expect(summary(await receipts())).toEqual(["mcp.tools/call.slow error interrupted"]);
});

describe.each([false, true])("resumption, where the server allows one reader a stream: %s", (exclusive) => {
  function resumable() {
    const events: [string, unknown][] = [];
    const eventStore = {
      storeEvent: async (stream: string, message: unknown) => `${events.push([stream, message]) - 1}`,
      getStreamIdForEventId: exclusive ? async (id: string) => events[Number(id)][0] : undefined,
      async replayEventsAfter(last: string, { send }: Either) {
        const [stream] = events[Number(last)];
        for (const [i, [of, message]] of events.entries())
          if (i > Number(last) && of === stream) await send(`${i}`, message);
        return stream;
      },
    };
    return { eventStore, retryInterval: 10 };
  }

  test("a stream that the server closes early gives its answer and one receipt", async () => {
    const { callTool, receipts } = await start(SETUPS[0], resumable(), (server) =>
      server.registerTool("polls", {}, (extra: Either) => {
        extra.closeSSEStream();
        return text("after resuming");
      }),
    );
    expect(await callTool({ name: "polls" })).toMatchObject({
      ...text("after resuming"),
      _meta: { [RECEIPT_KEY]: { seq: 1 } },
    });
    expect(summary(await receipts())).toEqual(["mcp.tools/call.polls success"]);
  });

  test("a client that comes back is delivered to, and a replay cannot answer a newer call", async () => {
    const { url, headers, post, seen, ran, begun, release, receipts } = await start(SETUPS[0], resumable());
    const firstEventId = async (reply: Response) =>
      /^id: (.+)$/m.exec(Buffer.from((await reply.body?.getReader().read())?.value ?? []).toString())?.[1];
    const resume = (id = "") =>
      fetch(url, { headers: { ...headers, accept: "text/event-stream", "last-event-id": id } });
    async function firstData(reply: Response) {
      let body = "";
      for await (const chunk of reply.body as Either) {
        body += Buffer.from(chunk);
        if (/^data: .+\n/m.test(body)) break;
      }
      return (await messagesOf(new Response(body)))[0];
    }

    const old = await firstEventId(await post(toolCall(7, "fails")));
    await expect.poll(() => receipts(), PATIENT).toHaveLength(1);
    const abort = new AbortController();
    const current = await firstEventId(await post(toolCall(7, "slow"), { signal: abort.signal }));
    await begun();
    abort.abort();
    await expect.poll(() => seen.hangUps, PATIENT).toBe(1);
    expect(await firstData(await resume(old))).toMatchObject({
      result: { isError: true, _meta: { [RECEIPT_KEY]: { seq: 1 } } },
    });
    const resumed = await resume(current);
    release.open();
    expect(await firstData(resumed)).toMatchObject({
      result: { ...text("done late"), _meta: { [RECEIPT_KEY]: { seq: 2 } } },
    });
    expect(summary(await receipts())).toEqual(["mcp.tools/call.fails error", "mcp.tools/call.slow success"]);
    expect(ran).toEqual(["slow"]);
  });
});

test("nothing reaches the server without a valid token, off its path, or in a form that cannot be hashed", async () => {
  let reached = 0;
  const { url, token, issue, call, receipts } = await inFrontOf((_, res) => res.end(`${reached++}`));
  const headers = bearer(token);
  const missing = await post(url, { jsonrpc: "2.0", id: 1, method: "initialize" });
  const expired = await call(bearer(issue({ lifetimeSeconds: -3600 })));
  expect(missing.headers.get("www-authenticate")).toBe("Bearer");
  expect(expired.headers.get("www-authenticate")).toMatch(/invalid_token/);
  const others = [
    await fetch(url),
    await fetch(url, { method: "DELETE", headers: bearer("nonsense") }),
    await fetch(url, { method: "PUT", headers }),
    await post(`${url}/other`, toolCall(1, "a"), { headers }),
    await post(url, [toolCall(1, "a")], { headers }),
    await post(url, "{", { headers }),
    await post(url, "x".repeat((4 << 20) + 1), { headers }),
  ];
  expect([missing, expired, ...others].map(({ status }) => status)).toEqual([
    401, 401, 401, 401, 405, 404, 400, 400, 413,
  ]);
  expect(reached).toBe(0);
  expect(summary(await receipts())).toEqual(["mcp.tools/call.a denied token-expired"]);
});

test.each([false, true])("headers pass both ways, and the token only if asked: %s", async (forwardToken) => {
  let given: IncomingHttpHeaders = {};
  const { call, token } = await inFrontOf((req, res) => {
    given = req.headers;
    res.setHeader("x-served", "yes").end('{"jsonrpc":"2.0","id":"1","result":{}}');
  }, forwardToken);
  const reply = await call({ "x-tenant": "t", "content-type": "application/json; charset=utf-16" });
  expect(reply.headers.get("x-served")).toBe("yes");
  expect(given).toMatchObject({ "x-tenant": "t", "content-type": "application/json" });
  expect(given.authorization).toBe(forwardToken ? `Bearer ${token}` : undefined);
});

test.each([
  [404, "gone", 404, "error"],
  [403, "no", 403, "denied http-403"],
  [500, "broke", 500, "error interrupted"],
  [307, "", 502, "error interrupted"],
  [200, '{"jsonrpc":"2.0","id":2,"result":{}}', 502, "error interrupted"],
])("a server's %i with no answer in it is not a success", async (status, body, shown, receipt) => {
  const { call, receipts } = await inFrontOf((_, res) =>
    res.writeHead(status, { location: "/mcp/" }).end(body),
  );
  expect((await call()).status).toBe(shown);
  expect(summary(await receipts())).toEqual([`mcp.tools/call.a ${receipt}`]);
});

test("a call to a server that is down is an error, since it cannot have run", async () => {
  const { call, upstream, problems, receipts } = await inFrontOf(() => {});
  upstream.stop();
  expect((await call()).status).toBe(502);
  expect(problems).toEqual([expect.stringContaining("ECONNREFUSED")]);
  expect(summary(await receipts())).toEqual(["mcp.tools/call.a error"]);
});

test.each([
  [202, "success"],
  [500, "error interrupted"],
])("a custom notification that the server answers with %i has a receipt of %s", async (status, receipt) => {
  const { url, token, receipts } = await inFrontOf((_, res) => res.writeHead(status).end());
  await post(url, { jsonrpc: "2.0", method: "acme/poke" }, { headers: bearer(token) });
  expect(summary(await receipts())).toEqual([`mcp.acme/poke ${receipt}`]);
});
