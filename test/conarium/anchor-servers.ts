import { createHash, randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { tempDir } from "../support/temp-dir.ts";

// These write OpenTimestamps' bytes by hand, so that they share no mistake with the code under test.

export const hex = (text: string) => Buffer.from(text, "hex");
export const sha256 = (...parts: (Uint8Array | string)[]) =>
  parts.reduce((hash, part) => hash.update(part), createHash("sha256")).digest();
export const leb = (n: number): Buffer =>
  n < 128 ? Buffer.of(n) : Buffer.concat([Buffer.of((n % 128) + 128), leb(Math.floor(n / 128))]);
export const sized = (bytes: Buffer) => Buffer.concat([leb(bytes.length), bytes]);
export const pendingAt = (url: string) =>
  Buffer.concat([hex("0083dfe30d2ef90c8e"), sized(sized(Buffer.from(url)))]);
export const inBlock = (height: number) => Buffer.concat([hex("000588960d73d71901"), sized(leb(height))]);
export const UNKNOWN_NOTARY = hex("00010203040506070800");
export const fork = (...branches: Buffer[]) =>
  Buffer.concat(branches.flatMap((branch, i) => (i < branches.length - 1 ? [hex("ff"), branch] : [branch])));
export const proofOf = (digest: Buffer, ...node: Buffer[]) =>
  Buffer.concat([hex("004f70656e54696d657374616d7073000050726f6f6600bf89e2e884e892940108"), digest, ...node]);
export const displayed = (root: Buffer) => Buffer.from(root).reverse().toString("hex");
export const BLOCK_TIME = "2026-08-06T20:00:00.000Z";

export type Handler = (response: ServerResponse, request: IncomingMessage, body: Buffer) => unknown;

/** A server on loopback. Setting `instead` makes it misbehave. */
export async function serve(honest: Handler) {
  const state = { url: "", asked: [] as string[], instead: undefined as Handler | undefined, honest };
  const server = createServer(async (request, response) => {
    state.asked.push(`${request.method} ${request.url}`);
    const body = await buffer(request).catch(() => undefined);
    if (body) (state.instead ?? honest)(response, request, body);
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void server.close().closeAllConnections());
  state.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return state;
}

/** The two routes of Esplora that give a block's header. */
export async function blockSource() {
  const roots = new Map<number, string>();
  const idOf = (height: number) => height.toString(16).padStart(64, "0");
  const server = await serve((response, { url = "" }) => {
    const [, route, name = ""] = url.split("/");
    const height = Number.parseInt(name, route === "block" ? 16 : 10);
    if (!roots.has(height)) return response.writeHead(404).end("Block not found");
    const block = {
      id: name,
      height,
      merkle_root: roots.get(height),
      timestamp: Date.parse(BLOCK_TIME) / 1000,
    };
    response.end(route === "block" ? JSON.stringify(block) : idOf(height));
  });
  return Object.assign(server, { roots });
}

export async function calendar(blocks: { roots: Map<number, string> }) {
  const submitted: Buffer[] = [];
  const waiting: Buffer[] = [];
  const complete = new Map<string, Buffer>();
  const server = await serve((response, { method, url = "", headers }, body) => {
    if (headers.accept !== "application/vnd.opentimestamps.v1") return response.writeHead(406).end();
    if (method === "POST" && url === "/digest") {
      const salt = randomBytes(8);
      submitted.push(body);
      waiting.push(sha256(salt, body));
      return response.end(Buffer.concat([hex("f1"), sized(salt), hex("08"), pendingAt(server.url)]));
    }
    const node = complete.get(url.replace("/timestamp/", ""));
    response.writeHead(node ? 200 : 404).end(node);
  });
  /** Puts each waiting commitment in a block of its own. */
  function mine() {
    for (const message of waiting.splice(0)) {
      const [height, sibling] = [900_000 + blocks.roots.size, randomBytes(32)];
      blocks.roots.set(height, displayed(sha256(sha256(message, sibling))));
      complete.set(
        message.toString("hex"),
        Buffer.concat([hex("f0"), sized(sibling), hex("0808"), inBlock(height)]),
      );
    }
  }
  return Object.assign(server, { submitted, mine });
}

/** A document, two calendars and a block source. `options` and the flags name all three, so no default is used. */
export async function stampingWorld() {
  const dir = tempDir();
  const blocks = await blockSource();
  const [a, b] = [await calendar(blocks), await calendar(blocks)];
  const file = join(dir, "report.txt");
  writeFileSync(file, "the report\n");
  return {
    ...{ dir, blocks, a, b, file, sidecar: `${file}.anchors.jsonl` },
    options: { calendars: [a.url, b.url], blockSource: [blocks.url] },
    calendarFlags: ["--calendar", a.url, "--calendar", b.url],
    blockFlags: ["--block-source", blocks.url],
    mine() {
      a.mine();
      b.mine();
    },
  };
}

export const rowsOf = (path: string) =>
  readFileSync(path, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

export const rowFor = (digest: Buffer, proof: Buffer, more: object = {}) =>
  `${JSON.stringify({ seq: 1, hash: `sha256:${digest.toString("hex")}`, log: "opentimestamps", ots: proof.toString("base64"), state: "pending", ...more })}\n`;

/** Ways for any server to fail, each with what the user is then told. `elsewhere` must never be asked. */
export const FAULTS: [string, (elsewhere: string) => Handler, RegExp][] = [
  ["drops the connection", () => (response) => response.destroy(), /cannot reach/],
  ["fails", () => (response) => response.writeHead(500).end(), /HTTP 500/],
  ["redirects", (location) => (response) => response.writeHead(307, { location }).end(), /HTTP 307/],
  ["sends too much", () => (response) => response.end(Buffer.alloc(1 << 20, 8)), /sent more than/],
  ["sends a web page", () => (response) => response.end("<html>"), /cannot be read|other than that block/],
];
