import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { kidHex, verifyRegistry } from "../../src/identity/registry.ts";
import { addToRegistry, revokeInRegistry, signRegistryFile } from "../../src/identity/registry-edit.ts";
import { readSignedRegistry } from "../../src/identity/registry-source.ts";
import { MAX_REGISTRY_BYTES } from "../../src/limits.ts";
import { codeAfter } from "../receipt/fixtures.ts";
import { tempDir } from "../support/temp-dir.ts";

const [root, first] = [signingKey("root"), signingKey("shop-1")];
const NOON = Date.parse("2026-06-01T12:00:00Z");

async function registryFile() {
  const dir = tempDir();
  const path = join(dir, "registry.json");
  const add = (key: { kid: string; publicKey: Uint8Array }, service = "shop") =>
    addToRegistry(path, root, service, key);
  await add(first);
  return {
    dir,
    path,
    add,
    revoke: (name: string, at = NOON) => revokeInRegistry(path, root, name, at),
    text: () => readFileSync(path, "utf8"),
    read: async () => verifyRegistry(await readSignedRegistry(path), [root.publicKey]),
  };
}

test("rotation keeps the old key, and a revoked kid never comes back", async () => {
  const { add, revoke, read } = await registryFile();
  await add(signingKey("shop-2"));
  await revoke("shop-1");
  const { signers, revoked } = await read();
  expect([...signers.keys()]).toEqual([kidHex("shop-1"), kidHex("shop-2")]);
  expect([...revoked]).toEqual([[kidHex("shop-1"), NOON]]);
  expect(await codeAfter(add(first))).toBe("kid-revoked");
});

test("a kid has one meaning and a key one kid; adding the same again changes nothing", async () => {
  const { add, text } = await registryFile();
  const before = text();
  await add(first);
  expect(await codeAfter(add(signingKey("shop-1")))).toBe("registry-conflict");
  expect(await codeAfter(add(first, "bank"))).toBe("registry-conflict");
  expect(await codeAfter(add({ ...first, kid: "alias" }))).toBe("registry-conflict");
  expect(text()).toBe(before);
});

test("a revocation is cut to seconds, and moves earlier but never later", async () => {
  const { revoke, text } = await registryFile();
  expect((await revoke("shop-1", NOON + 999)).revokedAt).toBe(NOON);
  expect((await revoke("shop-1", NOON + 5000)).revokedAt).toBe(NOON);
  await revoke(kidHex("shop-1").toUpperCase(), NOON - 1000);
  expect(text()).toContain('"revoked_at": "2026-06-01T11:59:59Z"');
});

test("a name that fits no key, or two, revokes nothing", async () => {
  const { add, revoke, read } = await registryFile();
  for (const kid of ["a", "61"]) await add(signingKey(kid));
  expect([await codeAfter(revoke("shop")), await codeAfter(revoke("61"))]).toEqual([
    "kid-unknown",
    "kid-ambiguous",
  ]);
  expect((await read()).revoked.size).toBe(0);
});

test("concurrent edits are all kept, under a signature that holds", async () => {
  const { dir, add, revoke, read } = await registryFile();
  await Promise.all([revoke("shop-1"), ...[..."abcde"].map((kid) => add(signingKey(kid)))]);
  const { signers, revoked } = await read();
  expect([signers.size, revoked.size]).toEqual([6, 1]);
  expect(readdirSync(dir).sort()).toEqual([".registry.json.writers", "registry.json", "registry.json.sig"]);
});

test("an edit by hand is never signed in passing, and once signed its unknown members stay", async () => {
  const { path, add, revoke, text, read } = await registryFile();
  writeFileSync(path, `\ufeff${text().replace('"service_identifier"', '"contact": "ops", $&')}`);
  await expect(add(signingKey("shop-2"))).rejects.toThrow('run "sello registry sign"');
  expect(await codeAfter(revoke("shop-1"))).toBe("registry-signature-invalid");
  await signRegistryFile(path, root);
  expect(text()[0]).toBe("{");
  await add(signingKey("shop-2"));
  expect(text()).toContain('"contact": "ops"');
  expect((await read()).signers.size).toBe(2);
});

test.for(["registry.json", "registry.json.sig"])(
  "with %s lost, a new registry is not begun",
  async (name) => {
    const { dir, add } = await registryFile();
    rmSync(join(dir, name));
    expect(await codeAfter(add(signingKey("shop-2")))).toBe("file-missing");
    expect(readdirSync(dir).filter((left) => left.startsWith("registry"))).toHaveLength(1);
  },
);

test("an invalid registry is not signed, and the error names the member", async () => {
  const { path, text } = await registryFile();
  const signature = readFileSync(`${path}.sig`, "utf8");
  writeFileSync(path, text().replace('"service_identifier"', '"service_identifier": "bank", $&'));
  await expect(signRegistryFile(path, root)).rejects.toThrow('"service_identifier" twice');
  expect(readFileSync(`${path}.sig`, "utf8")).toBe(signature);
});

test("a registry may have 16 MiB; no edit takes it further, and a larger one is not read", async () => {
  const { path, add, read } = await registryFile();
  const [[kid, entry]] = Object.entries<object>(JSON.parse(readFileSync(path, "utf8")));
  const padded = (length: number) => JSON.stringify({ [kid]: { ...entry, pad: "x".repeat(length) } });
  const full = padded(MAX_REGISTRY_BYTES - padded(0).length);
  writeFileSync(path, full);
  await signRegistryFile(path, root);
  expect(await codeAfter(add(signingKey("shop-2")))).toBe("file-too-large");
  expect((await read()).signers.size).toBe(1);
  writeFileSync(path, `${full} `);
  expect(await codeAfter(read())).toBe("file-too-large");
});
