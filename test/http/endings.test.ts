import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test, vi } from "vitest";
import { FORMS, sha, start } from "./apps.ts";
import { eventually, latch } from "./serving.ts";

const EVENTS = "data: one\n\ndata: two\n\n";

// Hono's server prints each stream that breaks.
vi.spyOn(console, "error").mockImplementation(() => {});

describe.each(FORMS)("%s", (form) => {
  test.each([
    ["a whole body", "GET /status/200", /text$/],
    ["a 204", "GET /status/204", /\r\n\r\n$/],
    ["the answer to HEAD", "HEAD /status/200", /\r\n\r\n$/],
    ["an empty body whose head was flushed", "GET /flushed-empty", /\r\n\r\n$/],
    ["a chunked stream", "GET /events", /\r\n0\r\n\r\n$/],
    ["a stream with a Content-Length", "GET /events?length=1", /data: two\n\n$/],
  ])("%s is not complete until its receipt is stored", async (_, line, complete) => {
    const { raw, head, disk, state } = await start(form);
    const stored = latch();
    disk.ready = stored.opened;
    const client = raw(head(line));
    if (line.includes("events")) await eventually(() => client.text).toContain("data: one");
    state.gate.open();
    await eventually(() => disk.waiting).toBe(1);
    await sleep(30);
    expect(client.text).not.toMatch(complete);
    stored.open();
    await eventually(() => client.text).toMatch(complete);
  });

  test("if the receipt cannot be stored, a whole answer becomes a 503 and a stream breaks", async () => {
    const { call, disk, state } = await start(form);
    disk.broken = true;
    const whole = await call("/zipped");
    expect(await whole.json()).toMatchObject({ status: 503, code: "receipt-not-stored" });
    expect(whole.headers.has("retry-after")).toBe(false);
    const streams = [await call("/events"), await call("/events?length=1")];
    state.gate.open();
    for (const stream of streams) await expect(stream.text()).rejects.toThrow();
  });

  test("a stream is hashed whole, and one whose source breaks is an error", async () => {
    const { call, state, settled } = await start(form);
    const [good, sized, bad] = [
      await call("/events"),
      await call("/events?length=1"),
      await call("/events?fail"),
    ];
    state.gate.open();
    expect([await good.text(), await sized.text()]).toEqual([EVENTS, EVENTS]);
    await expect(bad.text()).rejects.toThrow();
    expect((await settled(3)).sort((a, b) => b.status.localeCompare(a.status))).toMatchObject([
      { status: "success", outputHash: sha("200\n", EVENTS) },
      { status: "success", outputHash: sha("200\n", EVENTS) },
      { status: "error", outputHash: sha("200\ndata: one\n\n"), fields: { "http.response-bytes": "11" } },
    ]);
  });

  test("after a hang-up the receipts, a pipelined one too, tell what the handlers went on to do", async () => {
    const { raw, head, state, settled, oneHungUp, notary } = await start(form);
    // Without the socket there is only the request's signal, which a request that waits its turn never gets.
    const count = form === "Hono on Web streams" ? 1 : 2;
    const client = raw(head("GET /slow").repeat(count));
    await eventually(() => state.ran).toBe(count);
    client.socket.destroy();
    await oneHungUp();
    await sleep(20);
    expect(notary.status().running).toBe(count);
    state.gate.open();
    const undelivered = { status: "success", outcome: "undelivered", outputHash: sha("200\ndone") };
    expect(await settled(count)).toMatchObject(Array(count).fill(undelivered));
  });

  test("a hang-up in mid-response gives a receipt for what was sent", async () => {
    const { raw, head, settled } = await start(form);
    const client = raw(head("GET /events"));
    await eventually(() => client.text).toContain("data: one");
    client.socket.destroy();
    expect(await settled()).toMatchObject([
      {
        status: "success",
        outcome: "undelivered",
        outputHash: sha("200\ndata: one\n\n"),
        fields: { "http.response-bytes": "11" },
      },
    ]);
  });

  test("a hang-up in mid-request gives a receipt for what had come", async () => {
    const { raw, head, state, settled } = await start(form);
    const client = raw(`${head("POST /late", "Content-Length: 100")}half`);
    await eventually(() => state.lateBytes).toBe(4);
    client.socket.destroy();
    expect(await settled()).toMatchObject([
      { outcome: "undelivered", inputHash: sha("POST /late\nhalf"), fields: { "http.request-bytes": "4" } },
    ]);
  });

  test("a handler that never answers a client that left gets an outcome of unknown", async () => {
    const { raw, head, state, settled } = await start(form, { abandonAfterMs: 10 });
    const client = raw(head("GET /slow"));
    await eventually(() => state.ran).toBe(1);
    client.socket.destroy();
    expect(await settled()).toMatchObject([{ status: "error", outcome: "interrupted" }]);
  });

  test("a body that the handler ignores is still hashed", async () => {
    const { call, receipts } = await start(form);
    const body = "x".repeat(300_000);
    await call("/status/200", { method: "POST", body });
    expect(await receipts()).toMatchObject([{ inputHash: sha("POST /status/200\n", body) }]);
  });

  test("an early answer does not wait for ever, and the handler gets no byte that the receipt lacks", async () => {
    const { raw, head, state, settled } = await start(form);
    const client = raw(`${head("POST /late", "Content-Length: 8")}half`);
    await eventually(() => client.text).toContain("accepted");
    client.socket.write("more");
    await eventually(() => state.lateFailed).toBe(true);
    expect(state.lateBytes).toBe(4);
    expect(await settled()).toMatchObject([
      { status: "success", inputHash: sha("POST /late\nhalf"), fields: { "http.request-bytes": "4" } },
    ]);
  });
});
