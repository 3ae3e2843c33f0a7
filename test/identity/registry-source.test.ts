import { join } from "node:path";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { generateKey, readSigningKey, writeKeyFiles } from "../../src/identity/key-file.ts";
import { EMPTY_REGISTRY, kidHex, type Registry, withKey } from "../../src/identity/registry.ts";
import {
  loadRegistry,
  MAX_REGISTRY_AGE_MS,
  openRegistry,
  writeSignedRegistry,
} from "../../src/identity/registry-source.ts";
import { MAX_REGISTRY_BYTES } from "../../src/limits.ts";
import { serve } from "../io/serve.ts";
import { codeAfter } from "../receipt/fixtures.ts";
import { signRegistry, withRevocation } from "../support/registries.ts";
import { tempDir } from "../support/temp-dir.ts";

beforeEach(() => void vi.useFakeTimers({ toFake: ["Date"] }));
afterEach(() => void vi.useRealTimers());
const pass = (ms: number) => vi.setSystemTime(Date.now() + ms);

const shop = withKey(EMPTY_REGISTRY, "shop", signingKey("shop-1"));
const bank = withKey(EMPTY_REGISTRY, "bank", signingKey("bank-1"));
const revokedShop = withRevocation(shop, kidHex("shop-1"), 1000);
const servicesOf = ({ signers }: Registry) => [...signers.values()].map(({ service }) => service);

/** A trust root that publishes its registry over HTTP. */
async function publisher(registry: Registry) {
  const path = join(tempDir(), "root.key.json");
  const pub = await writeKeyFiles(path, generateKey("root"));
  const root = await readSigningKey(path, "root");
  const site = { ...signRegistry(registry, root), status: 200, headers: {}, requests: 0 };
  const origin = await serve((req, res) => {
    site.requests++;
    res.writeHead(site.status, site.headers).end(req.url.endsWith(".sig") ? site.signature : site.bytes);
  });
  const publish = (next: Registry) => Object.assign(site, signRegistry(next, root));
  return { site, publish, options: { registry: [`${origin}/registry.json`], rootPub: [pub] } };
}

const both = (...publishers: Awaited<ReturnType<typeof publisher>>[]) => ({
  registry: publishers.flatMap(({ options }) => options.registry),
  rootPub: publishers.flatMap(({ options }) => options.rootPub),
});

test("a file and a URL under different roots are merged, and one without its root voids all", async () => {
  const [a, b] = [await publisher(shop), await publisher(bank)];
  const file = join(tempDir(), "registry.json");
  await writeSignedRegistry(file, b.site);
  const registry = [...a.options.registry, file];
  expect(servicesOf(await loadRegistry({ ...both(a, b), registry }))).toEqual(["shop", "bank"]);
  expect(await codeAfter(loadRegistry({ ...a.options, registry }))).toBe("registry-signature-invalid");
});

test("a registry is read again after a minute, once for all who ask", async () => {
  const { site, publish, options } = await publisher(shop);
  const source = await openRegistry(options);
  publish(revokedShop);
  pass(59_999);
  expect((await source.current()).revoked.size).toBe(0);
  pass(1);
  await Promise.all([source.current(), source.current()]);
  await expect.poll(async () => (await source.current()).revoked.size, { timeout: 30_000 }).toBe(1);
  expect(site.requests).toBe(4);
});

test.for([
  ["is down", { status: 503 }],
  ["serves a forgery", signRegistry(bank, signingKey("stranger"))],
] as const)("while its host %s, the last copy serves for 24 hours and no longer", async ([, fault]) => {
  const { site, options } = await publisher(shop);
  const source = await openRegistry(options);
  const healthy = { ...site };
  Object.assign(site, fault);
  pass(MAX_REGISTRY_AGE_MS);
  expect(servicesOf(await source.current())).toEqual(["shop"]);
  pass(1);
  expect(await codeAfter(source.current(0))).toBe("registry-stale");
  Object.assign(site, healthy);
  expect(await codeAfter(source.current(0))).toBe("ok");
});

test("time spent in a cache on the way counts toward the 24 hours", async () => {
  const { site, options } = await publisher(shop);
  site.headers = { age: 86_400 };
  expect(await codeAfter(loadRegistry(options))).toBe("ok");
  site.headers = { age: 86_401 };
  expect(await codeAfter(loadRegistry(options))).toBe("registry-stale");
});

test("a revocation is heard while another registry is down, and an old copy does not undo it", async () => {
  const [a, b] = [await publisher(shop), await publisher(bank)];
  const source = await openRegistry(both(a, b));
  b.site.status = 500;
  for (const served of [revokedShop, shop, withRevocation(shop, kidHex("shop-1"), 9000)]) {
    a.publish(served);
    const registry = await source.current(0);
    expect([servicesOf(registry), [...registry.revoked.values()]]).toEqual([["shop", "bank"], [1000]]);
  }
});

test("roots that come to disagree cannot swap a key or hold up a revocation, and a new reader refuses", async () => {
  const [a, b] = [await publisher(shop), await publisher(bank)];
  const source = await openRegistry(both(a, b));
  a.publish(revokedShop);
  b.publish(withKey(bank, "impostor", signingKey("shop-1")));
  const registry = await source.current(0);
  expect([servicesOf(registry), registry.revoked.size]).toEqual([["shop", "bank"], 1]);
  expect(await codeAfter(loadRegistry(both(a, b)))).toBe("registry-conflict");
});

test("a redirect and a reply over 16 MiB are refused", async () => {
  const [a, b] = [await publisher(shop), await publisher(shop)];
  Object.assign(a.site, { status: 302, headers: { location: b.options.registry[0] } });
  await expect(loadRegistry(a.options)).rejects.toThrow("answered 302");
  expect(b.site.requests).toBe(0);
  b.site.bytes = new Uint8Array(MAX_REGISTRY_BYTES + 1);
  expect(await codeAfter(loadRegistry(b.options))).toBe("reply-too-large");
});
