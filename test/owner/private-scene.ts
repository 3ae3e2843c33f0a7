import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { onTestFinished } from "vitest";
import type { LogApi } from "../../src/client/log-api.ts";
import { toHex } from "../../src/crypto/bytes.ts";
import { sha256Text } from "../../src/crypto/primitives.ts";
import type { OwnerOptions, Query } from "../../src/owner/index.ts";
import { parsePolicy } from "../../src/tlog/policy.ts";
import { envelope } from "../log/fixtures.ts";
import { serveApi, testLog } from "../support/logs.ts";
import { cast } from "../support/trails.ts";

/** A reference that begins with these bits. */
export function referenceUnder(bits: string, name: string | number) {
  const reference = sha256Text(`${bits} ${name}`);
  for (const [i, bit] of [...bits].entries())
    reference[i >> 3] = (reference[i >> 3] & ~(128 >> (i & 7))) | (Number(bit) << (7 - (i & 7)));
  return reference;
}

/** Passes requests on, and keeps each one's line and headers as they arrived. */
async function recorder(endpoint: string) {
  const requests: { path: string; whole: string }[] = [];
  const { origin, pathname } = new URL(endpoint);
  const server = createServer(({ method, url, rawHeaders }, response) => {
    requests.push({ path: url.slice(pathname.length + 1), whole: JSON.stringify([method, url, rawHeaders]) });
    request(origin + url, (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers))).end();
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void server.close().closeAllConnections());
  return { requests, endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}${pathname}` };
}

/**
 * A real log behind a recorder. Among at least 4, its prefixes are 00 (4 others), 01 (5) and 1 (2 + 9),
 * and the owner's references `a` and `b` come on top of those under 01.
 */
export async function privateScene({ bits = 8, now = Date.now } = {}) {
  const who = cast();
  const log = await testLog({ bits, now });
  /** What a test puts here replaces the honest log's answers. */
  const lies: Partial<LogApi> = {};
  const api = new Proxy(log.api, {
    get:
      (honest, name) =>
      (...args) =>
        (lies[name] ?? honest[name])(...args),
  });
  const { requests, endpoint } = await recorder((await serveApi(log.url, api)).endpoint);
  const policyText = log.policyText.replace(/^log .*/, (line) => `${line} ${endpoint}`);
  const policy = parsePolicy(policyText);

  const crowd = (prefix: string, count: number, name = "other") =>
    log.api.append(
      Array.from({ length: count }, (_, i) =>
        envelope({ reference: referenceUnder(prefix, `${name} ${i}`) }),
      ),
    );
  let calls = 0;
  const call = async (reference: Uint8Array, action: string) =>
    log.api.append([
      await who.receipt(action, { timestamp: now() + calls++, route: { tokenReference: reference } }),
    ]);
  const [a, b] = [referenceUnder("0100", "a"), referenceUnder("0111", "b")];
  for (const [prefix, count] of [
    ["00", 4],
    ["010", 5],
    ["10", 2],
    ["11", 9],
  ] as const)
    await crowd(prefix, count);
  await call(a, "a1");
  await call(b, "b1");
  await call(a, "a2");

  async function run(references: Uint8Array[], options: Partial<OwnerOptions & Query> = {}) {
    requests.length = 0;
    const query = { tokens: [], references: references.map(toHex), hideAmong: 4, now };
    const report = await who.report(policy, { ...query, ...options });
    return { report, paths: requests.map(({ path }) => path), sent: requests.map(({ whole }) => whole) };
  }
  return { ...who, log, lies, policy, policyText, requests, a, b, crowd, call, run };
}
