import { readFileSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { parse } from "yaml";
import { z } from "zod";
import { logApp } from "../../log-server/app.ts";
import { concat, toHex } from "../../src/crypto/bytes.ts";
import { randomBytes } from "../../src/crypto/primitives.ts";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { EMPTY_REGISTRY, withKey } from "../../src/identity/registry.ts";
import { serveApi } from "../support/logs.ts";
import { envelope, LOG_URL, SERVICE_KEY } from "./fixtures.ts";
import { DOWN, rig } from "./rig.ts";

const spec = parse(readFileSync(new URL("../../docs/openapi.yaml", import.meta.url), "utf8"));
const operations = Object.entries<object>(spec.paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, operation]) => ({
    path,
    method: method.toUpperCase(),
    ...operation,
  })),
);

/** With references followed, and every object closed, so that a field that the file omits is an error. */
function resolved(node) {
  if (typeof node !== "object") return node;
  if (Array.isArray(node)) return node.map(resolved);
  if (node.$ref)
    return resolved(
      node.$ref
        .split("/")
        .slice(1)
        .reduce((at, name) => at[name], spec),
    );
  const entries = Object.entries(node).map(([name, value]) => [name, resolved(value)]);
  return { ...Object.fromEntries(entries), ...(node.type === "object" && { additionalProperties: false }) };
}

test("the OpenAPI file has the app's routes, and no others", async () => {
  const { routes } = logApp({ url: LOG_URL, api: await rig().open() });
  expect(operations.map(({ method, path }) => `${method} ${path.replace(/\{.*/, "*")}`).sort()).toEqual(
    routes.map(({ method, path }) => `${method} ${path}`).sort(),
  );
});

test("the log gives each answer that the OpenAPI file lists, in the form that it states", async () => {
  const { open, witnesses, honest, store } = rig();
  // They tell the new log that it has no past, and then go down before its first checkpoint.
  for (const name of ["w1", "w2"])
    witnesses[name] = (request) => (request.includes("/api\n0\n") ? honest[name](request) : DOWN());
  const registry = { current: async () => withKey(EMPTY_REGISTRY, "service.test", SERVICE_KEY) };
  const log = await open({ registry, quota: 2, quorumWaitMs: 50 });
  await expect.poll(() => store.readSigned(), { timeout: 30_000 }).toBeDefined();
  const { endpoint } = await serveApi(LOG_URL, log, () => {});
  const seen = new Set<string>();

  async function check(operationId: string, path: string, body?: Uint8Array, type?: string) {
    const { method, requestBody, responses } = operations.find(
      (operation) => operation.operationId === operationId,
    );
    const headers = requestBody && { "content-type": type ?? Object.keys(requestBody.content)[0] };
    const reply = await fetch(`${endpoint}/${path}`, { method, headers, body });
    seen.add(`${operationId} ${reply.status}`);
    const documented = resolved(responses[reply.status]);
    for (const name of Object.keys(documented.headers ?? {}))
      expect(reply.headers.get(name)).toMatch(/^\d+$/);
    const { schema } = documented.content[reply.headers.get("content-type").split(";")[0]];
    if (schema) z.fromJSONSchema(schema).parse(await reply.json());
  }
  const reference = randomBytes(32);
  const lookup = `entries?sello_token_ref=${toHex(reference)}`;
  const [a, b, overQuota] = [envelope({ reference }), envelope({ reference }), envelope()];
  const append = async (one: Uint8Array, batch = one, type?: string) => {
    await check("appendOne", "entries", one, type);
    await check("appendBatch", "entries/batch", batch, type);
  };
  const read = async () => {
    await check("lookup", lookup);
    await check("crowd", "private/crowd?prefix=&among=2");
    await check("lookupPrefix", "private/entries?prefix=");
    await check("checkpoint", "checkpoint");
    await check("checkpointCovering", "checkpoints?covering=1");
  };

  await append(a, concat(a, b));
  await read();
  Object.assign(witnesses, honest);
  await expect.poll(() => log.checkpointCovering(3), { timeout: 30_000 }).toBeDefined();
  await append(a, concat(a, b, overQuota, Uint8Array.of(0)));
  await read();
  await check("lookup", `${lookup}&from=2&size=5`);
  await check("lookup", "entries");
  await check("crowd", "private/crowd?prefix=0");
  await check("lookupPrefix", "private/entries?prefix=2");
  await check("checkpointCovering", "checkpoints");
  for (const path of ["tile/0/000.p/5", "tile/0/000"]) await check("tile", path);
  for (const bad of [
    overQuota,
    envelope({ key: signingKey("stranger") }),
    a.subarray(0, 9),
    new Uint8Array(17_000),
  ])
    await append(bad);
  await append(a, a, "text/plain");
  vi.spyOn(store, "findReceipts").mockRejectedValue(new Error("a bad disk"));
  await append(a);
  await log.drain();
  await append(a);
  await log.close();
  await check("checkpointCovering", "checkpoints?covering=1");
  await check("tile", "tile/0/000.p/5");

  const listed = operations.flatMap(({ operationId, responses }) =>
    Object.keys(responses).map((status) => `${operationId} ${status}`),
  );
  expect([...seen].sort()).toEqual(listed.sort());
});
