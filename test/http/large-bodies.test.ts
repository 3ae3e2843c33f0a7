import { once } from "node:events";
import { request } from "node:http";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { toHex } from "../../src/crypto/bytes.ts";
import { hashRequest, hashResponse } from "../../src/service/http/index.ts";
import { BLOCK, blocks, FORMS, start } from "./apps.ts";

/** 256 MiB. */
const COUNT = 4096;
/** Generous room for the kernel's buffers: 32 MiB. */
const IN_FLIGHT = 512;

async function stalled(state: { produced: number }) {
  for (let seen = -1; seen !== state.produced; await sleep(100)) seen = state.produced;
  return state.produced;
}

describe.each(FORMS)("%s", (form) => {
  test("a 256 MiB upload waits for a handler that is not reading, and is hashed whole", async () => {
    const { url, token, state, receipts } = await start(form);
    const client = { produced: 0 };
    const req = request(`${url}/upload`, { method: "POST", headers: { authorization: `Bearer ${token}` } });
    Readable.from(blocks(COUNT, client)).pipe(req);
    expect(await stalled(client)).toBeLessThan(IN_FLIGHT);
    state.gate.open();
    const [res] = await once(req, "response");
    expect(await text(res)).toBe(String(COUNT * BLOCK.length));
    const inputHash = toHex(await hashRequest({ method: "POST", url: "/upload", body: blocks(COUNT) }));
    expect(await receipts()).toMatchObject([{ status: "success", inputHash }]);
  });

  test("a 256 MiB download waits for a client that is not reading, and is hashed whole", async () => {
    const { url, token, state, receipts } = await start(form);
    const req = request(`${url}/download/${COUNT}`, { headers: { authorization: `Bearer ${token}` } }).end();
    const [body] = await once(req, "response");
    expect(await stalled(state)).toBeLessThan(IN_FLIGHT);
    const outputHash = toHex(await hashResponse({ status: 200, body }));
    expect(state.produced).toBe(COUNT);
    expect(await receipts()).toMatchObject([{ status: "success", outputHash }]);
  });
});
