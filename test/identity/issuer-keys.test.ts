import { generateKeyPairSync } from "node:crypto";
import { expect, test } from "vitest";
import { openIssuerKeys } from "../../src/identity/issuer-keys.ts";

const rsa = (modulusLength: number) =>
  generateKeyPairSync("rsa", { modulusLength }).publicKey.export({ format: "jwk" });

test("an RSA key that is too short to verify with is refused at start", async () => {
  await expect(openIssuerKeys(rsa(1024))).rejects.toThrow("2,048 bits");
});

test("a key that its issuer keeps for encryption is not trusted with tokens", async () => {
  const key = rsa(2048);
  const keys = [
    { ...key, kid: "wraps", key_ops: ["wrapKey"] },
    { ...key, kid: "encrypts", use: "enc" },
    { ...key, kid: "verifies", key_ops: ["verify"] },
    { ...key, kid: "unmarked" },
  ];
  const trusted = await (await openIssuerKeys({ keys })).current();
  expect(trusted.map(({ kid }) => kid)).toEqual(["verifies", "unmarked"]);
});

test.each(["okp", "EC", undefined])("an Ed25519 key whose kty is %s is refused at start", async (kty) => {
  const keys = [{ kty, crv: "Ed25519", x: "r0snKqATOas3v1aVDLX46vtX0eA7VHVWITHDJu9c04w" }];
  await expect(openIssuerKeys({ keys })).rejects.toThrow(/holds no Ed25519/);
});
