import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { jwtVerify } from "jose";
import { expect, test } from "vitest";
import { toText } from "../../src/crypto/bytes.ts";
import { x25519KeyPair } from "../../src/crypto/hpke.ts";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { issueToken, parseToken } from "../../src/identity/token.ts";
import { readTokenFile } from "../../src/identity/token-file.ts";
import { MAX_TOKEN_BYTES } from "../../src/limits.ts";
import { codeOf } from "../receipt/fixtures.ts";
import { tempDir } from "../support/temp-dir.ts";

const keys = { issuerKey: signingKey("issuer"), ownerKey: x25519KeyPair().publicKey };
const token = issueToken(keys);

test("an issued token is a JWT that jose accepts, whose own claims cannot be overridden", async () => {
  const claims = { sub: "agent-7", jti: "guessable", owner_hpke_pk: "the agent's" };
  const issued = issueToken({ ...keys, claims, logs: ["https://log.example/api"] });
  const { payload } = await jwtVerify(issued, {
    kty: "OKP",
    crv: "Ed25519",
    x: toText(keys.issuerKey.publicKey, "base64url"),
  });
  expect(payload).toEqual({
    sub: "agent-7",
    iat: payload.exp - 3600,
    exp: expect.any(Number),
    jti: expect.stringMatching(/^[\w-]{22}$/),
    owner_hpke_pk: toText(keys.ownerKey, "base64url"),
    sello_logs: ["https://log.example/api"],
  });
  expect(payload.jti).not.toBe(parseToken(token).claims.jti);
});

test("no token is issued that a service would refuse", () => {
  expect(codeOf(() => issueToken({ ...keys, logs: ["https://log.example/api/"] }))).toBe("log-url-invalid");
  expect(codeOf(() => issueToken({ ...keys, claims: { pad: "x".repeat(MAX_TOKEN_BYTES) } }))).toBe(
    "token-too-large",
  );
});

test("a token may have 16 KiB, and not a byte more", () => {
  const ofLength = (length: number) => "e30.e30.".padEnd(length, "A");
  expect(codeOf(() => parseToken(ofLength(MAX_TOKEN_BYTES)))).toBe("ok");
  expect(codeOf(() => parseToken(ofLength(MAX_TOKEN_BYTES + 1)))).toBe("token-too-large");
});

test("no edit of a signature's text gives the same signature", () => {
  const { signature } = parseToken(token);
  const place = fc.integer({ min: token.length - 86, max: token.length });
  fc.assert(
    fc.property(place, fc.nat(2), fc.string({ maxLength: 2 }), (at, cut, added) => {
      const edited = token.slice(0, at) + added + token.slice(at + cut);
      fc.pre(edited !== token);
      return (
        codeOf(() => parseToken(edited)) !== "ok" ||
        !Buffer.from(signature).equals(parseToken(edited).signature)
      );
    }),
    { numRuns: 500 },
  );
});

test.for(["\ufeff@\r\n", "\n\n  @  \n", "Bearer @", "authorization: BEARER @\n"])(
  "a file saved as %j gives the token alone",
  async (form) => {
    const path = join(tempDir(), "token.jwt");
    writeFileSync(path, form.replace("@", token));
    expect(await readTokenFile(path)).toBe(token);
  },
);

test("a token given in place of its file's name is not printed", async () => {
  const failure = await readTokenFile(token).catch((thrown) => thrown);
  expect(failure.code).toBe("usage");
  expect(failure.message).not.toContain(token.slice(-20));
});
