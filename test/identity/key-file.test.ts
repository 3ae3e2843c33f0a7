import { generateKeyPairSync, verify } from "node:crypto";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "node:util";
import { calculateJwkThumbprint } from "jose";
import { expect, test } from "vitest";
import {
  generateKey,
  readOwnerKey,
  readPublicKey,
  readSigningKey,
  writeKeyFiles,
} from "../../src/identity/key-file.ts";
import { codeAfter, hex } from "../receipt/fixtures.ts";
import { tempDir } from "../support/temp-dir.ts";

function saved(contents: string | Buffer | object) {
  const path = join(tempDir(), "key");
  writeFileSync(
    path,
    typeof contents === "string" || Buffer.isBuffer(contents) ? contents : JSON.stringify(contents),
  );
  return path;
}

const key = generateKey("service", { kid: "k1", service: "shop.example" });
const pair = generateKeyPairSync("ed25519");
const pem = pair.privateKey.export({ type: "pkcs8", format: "pem" }) as string;

test("a private key is for its user alone, and its twin holds no secret", async () => {
  const path = join(tempDir(), "keys", "service.key.json");
  const twin = await writeKeyFiles(path, key);
  expect(statSync(path).mode & 0o777).toBe(0o600);
  expect(twin).toBe(path.replace(".key.json", ".pub.json"));
  expect(JSON.parse(readFileSync(twin, "utf8"))).toEqual({ ...key, d: undefined });
  const signing = await readSigningKey(path, "service");
  expect(signing).toMatchObject(await readPublicKey(twin, "service"));
  expect(Object.keys(signing).sort()).toEqual(["kid", "publicKey", "service", "sign"]);
});

test("a key without a name goes by its RFC 7638 thumbprint", async () => {
  const unnamed = generateKey("owner");
  expect(unnamed.kid).toBe(await calculateJwkThumbprint(unnamed));
});

test.for(["a.key.json", "a.pub.json"])(
  "an existing %s is kept, and nothing is left beside it",
  async (name) => {
    const dir = tempDir();
    writeFileSync(join(dir, name), "mine");
    expect(await codeAfter(writeKeyFiles(join(dir, "a.key.json"), key))).toBe("file-exists");
    expect([readdirSync(dir), readFileSync(join(dir, name), "utf8")]).toEqual([[name], "mine"]);
  },
);

test("a private key is never saved under a public key's name", async () => {
  const dir = tempDir();
  expect(await codeAfter(writeKeyFiles(join(dir, "a.pub.json"), key))).toBe("usage");
  expect(readdirSync(dir)).toEqual([]);
});

test.for([
  ["as written", pem],
  ["with CRLF and a byte order mark", `\ufeff${pem.replaceAll("\n", "\r\n")}`],
  ["with CR alone", pem.replaceAll("\n", "\r")],
  ["between blank lines", `\n\n${pem}\n\n`],
  ["without its last newline", pem.trim()],
  ["indented", pem.replace(/^/gm, "  ")],
])("a PEM key %s signs as OpenSSL's does, under its public twin's kid", async ([, text]) => {
  const signing = await readSigningKey(saved(text), "root");
  expect(verify(null, Buffer.from("m"), pair.publicKey, signing.sign(Buffer.from("m")))).toBe(true);
  const twin = await readPublicKey(saved(pair.publicKey.export({ type: "spki", format: "pem" })), "root");
  expect(twin.kid).toBe(signing.kid);
});

test("an owner's key may be PEM too", async () => {
  const { privateKey, publicKey } = generateKeyPairSync("x25519");
  const read = await readOwnerKey(saved(privateKey.export({ type: "pkcs8", format: "pem" })));
  expect(hex(read.publicKey)).toBe(hex(publicKey.export({ type: "spki", format: "der" }).subarray(-32)));
});

const encrypted = pair.privateKey.export({
  type: "pkcs8",
  format: "pem",
  cipher: "aes-256-cbc",
  passphrase: "p",
});
const secrets = [key.d.slice(0, 8), pem.split("\n")[1].slice(-16)];

test.for<[string, string | Buffer | object, string]>([
  ["an empty file", "", "neither a JWK nor"],
  ["JSON that is cut short", JSON.stringify(key).slice(0, -1), "neither a JWK nor"],
  ["a bare secret", key.d, "neither a JWK nor"],
  ["PEM without its end", pem.replace(/-----END.*/, ""), "neither a JWK nor"],
  ["encrypted PEM", encrypted, "unencrypted"],
  ["null", "null", "not an Ed25519 key"],
  ["the owner's kind of key", { ...key, crv: "X25519" }, "not an Ed25519 key"],
  ["a public key", { ...key, d: undefined }, "holds a public key"],
  ["a short secret", { ...key, d: key.d.slice(0, 40) }, "not 32 bytes"],
  ["a public half of small order", { ...key, x: "A".repeat(43) }, "not an Ed25519 public key"],
  ["halves of two keys", { ...key, x: generateKey("service").x }, "not a pair"],
  ["an empty kid", { ...key, kid: "" }, "needs text"],
])("%s is refused with its cause, and no secret", async ([, contents, cause]) => {
  const path = saved(contents);
  const failure = await readSigningKey(path, "service").catch((thrown) => thrown);
  expect(failure).toMatchObject({ code: "key-invalid", message: expect.stringContaining(cause) });
  expect(failure.message).toContain(path);
  for (const secret of secrets) expect(inspect(failure)).not.toContain(secret);
});

test.for([
  ["a JWK", JSON.stringify(key)],
  ["a JWK cut at its commas", `"d": "${key.d}"}`],
  ["PEM", pem],
  ["a bare secret", key.d],
])("%s given in place of its file's name is not printed", async ([, text]) => {
  const failure = await readSigningKey(text, "service").catch((thrown) => thrown);
  expect(failure.code).toBe("usage");
  for (const secret of secrets) expect(inspect(failure)).not.toContain(secret);
});
