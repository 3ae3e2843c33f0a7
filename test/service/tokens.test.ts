import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { compactVerify, exportJWK, generateKeyPair, type JWK, SignJWT, UnsecuredJWT } from "jose";
import Provider from "oidc-provider";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { toText } from "../../src/crypto/bytes.ts";
import { createTokenVerifier } from "../../src/identity/token-verifier.ts";
import { listen } from "../../src/io/listen.ts";
import { SERVICE, testNotary } from "../support/notaries.ts";

const ALGORITHMS = ["EdDSA", "Ed25519", "ES256", "RS256", "PS256"];
const BASE64URL = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
const P256_ORDER = 0xffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551n;
const ED25519_ORDER = 2n ** 252n + 27742317777372353535851937790883648493n;

async function issuer(alg: string, kid = alg) {
  const { privateKey, publicKey } = await generateKeyPair(alg, { extractable: true });
  return {
    jwk: { ...(await exportJWK(publicKey)), kid, alg },
    privateJwk: { ...(await exportJWK(privateKey)), kid, alg },
    sign: (claims = {}) => new SignJWT(claims).setProtectedHeader({ alg, kid }).sign(privateKey),
  };
}

const signatureOf = (token: string) => Buffer.from(token.split(".")[2], "base64url");
const withSignature = (token: string, ...parts: Buffer[]) =>
  token.replace(/[^.]*$/, Buffer.concat(parts).toString("base64url"));
const toNumber = (bytes: Buffer) => BigInt(`0x${bytes.toString("hex")}`);
const toBytes = (number: bigint) => Buffer.from(number.toString(16).padStart(64, "0"), "hex");

describe("a token has one spelling", () => {
  test.for(ALGORITHMS)("under %s", async (alg) => {
    const { jwk, sign } = await issuer(alg);
    const verify = await createTokenVerifier([{ keys: jwk }]);
    const token = await sign({ sub: "agent" });
    expect((await verify(token)).claims).toEqual({ sub: "agent" });
    const respellings = [
      ...[...BASE64URL].map((last) => token.slice(0, -1) + last).filter((other) => other !== token),
      ...["=", "==", "\n", " ", "."].map((suffix) => token + suffix),
      `${token.slice(0, -8)} ${token.slice(-8)}`,
      withSignature(token, Buffer.of(0), signatureOf(token)),
      withSignature(token, signatureOf(token), Buffer.of(0)),
    ];
    for (const other of respellings)
      await expect(verify(other)).rejects.toMatchObject({ code: expect.stringMatching(/^token-/) });
  });

  test("though PS256 verifies without a leading zero byte", async () => {
    const { jwk, sign } = await issuer("PS256");
    const verify = await createTokenVerifier([{ keys: jwk }]);
    let token = await sign();
    while (signatureOf(token)[0] !== 0) token = await sign();
    const short = withSignature(token, signatureOf(token).subarray(1));
    await Promise.all([verify(token), compactVerify(short, jwk)]);
    await expect(verify(short)).rejects.toMatchObject({ code: "token-respelled" });
  });

  test("though an Ed25519 scalar can have the group's order added", async () => {
    const { jwk, sign } = await issuer("EdDSA");
    const token = await sign();
    const s = toNumber(signatureOf(token).subarray(32).reverse()) + ED25519_ORDER;
    const other = withSignature(token, signatureOf(token).subarray(0, 32), toBytes(s).reverse());
    await expect((await createTokenVerifier([{ keys: jwk }]))(other)).rejects.toMatchObject({
      code: "token-signature-invalid",
    });
  });

  test("or under ES256 two, and the owner finds the receipts of both", async () => {
    const { jwk, sign } = await issuer("ES256");
    const { notary, keys, receipts } = await testNotary({ issuers: [{ keys: jwk }] });
    const token = await sign({ owner_hpke_pk: toText(keys.owner.publicKey, "base64url") });
    const signature = signatureOf(token);
    const twin = withSignature(
      token,
      signature.subarray(0, 32),
      toBytes(P256_ORDER - toNumber(signature.subarray(32))),
    );
    for (const each of [token, twin]) await notary.wrap("pay", () => 1)(1, { token: each });
    expect(await receipts([token])).toHaveLength(2);
  });
});

test("a token cannot choose no algorithm, a shared secret, or a key of its own", async () => {
  const [trusted, stranger] = [await issuer("EdDSA"), await generateKeyPair("EdDSA")];
  const verify = await createTokenVerifier([{ keys: trusted.jwk }]);
  const secret = Buffer.from(trusted.jwk.x as string, "base64url");
  const header = { alg: "EdDSA", jwk: await exportJWK(stranger.publicKey) };
  for (const [token, code] of [
    [new UnsecuredJWT({}).encode(), "token-algorithm-unsupported"],
    [await new SignJWT({}).setProtectedHeader({ alg: "HS256" }).sign(secret), "token-algorithm-unsupported"],
    [await new SignJWT({}).setProtectedHeader(header).sign(stranger.privateKey), "token-signature-invalid"],
    [await trusted.sign({ pad: "x".repeat(20_000) }), "token-too-large"],
  ]) {
    await expect(verify(token)).rejects.toMatchObject({ code });
  }
});

test("of several issuers, one cannot speak as another", async () => {
  const [a, b] = [await issuer("EdDSA"), await issuer("ES256")];
  const verify = await createTokenVerifier([
    { keys: a.jwk, iss: "a" },
    { keys: { keys: [b.jwk] }, iss: "b" },
  ]);
  await Promise.all([verify(await a.sign({ iss: "a" })), verify(await b.sign({ iss: "b" }))]);
  await expect(verify(await a.sign({ iss: "b" }))).rejects.toMatchObject({ code: "token-signature-invalid" });
});

test("a cached token still expires", async () => {
  const { notary, token } = await testNotary();
  await notary.check(token);
  advance(3600);
  await expect(notary.check(token)).rejects.toMatchObject({ code: "token-expired" });
});

function advance(seconds: number) {
  vi.setSystemTime(Date.now() + seconds * 1000);
  onTestFinished(() => void vi.useRealTimers());
}

describe("a JWKS URL", () => {
  async function served(...keys: JWK[]) {
    advance(0);
    const answer = vi.fn(() => Response.json({ keys }));
    const listener = await listen({ fetch: answer });
    onTestFinished(() => listener.close());
    const url = `${listener.url}/jwks`;
    return { answer, url, verify: await createTokenVerifier([{ keys: url }]) };
  }

  test("that rotates has its new key accepted, and its old one refused though cached", async () => {
    const [old, next] = [await issuer("EdDSA", "old"), await issuer("EdDSA", "next")];
    const { answer, verify } = await served(old.jwk);
    const oldToken = await old.sign();
    await verify(oldToken);
    answer.mockImplementation(() => Response.json({ keys: [next.jwk] }));
    advance(2);
    await verify(await next.sign());
    await expect(verify(oldToken)).rejects.toMatchObject({ code: "token-signature-invalid" });
  });

  test("that withdraws every key is believed within five minutes", async () => {
    const { jwk, sign } = await issuer("EdDSA");
    const { answer, verify } = await served(jwk);
    await verify(await sign());
    answer.mockImplementation(() => Response.json({ keys: [] }));
    advance(301);
    await expect(verify(await sign())).rejects.toMatchObject({ code: "token-signature-invalid" });
  });

  test("that fails is asked less and less, and its last keys serve for an hour", async () => {
    const [{ jwk, sign }, stranger] = [await issuer("EdDSA"), await issuer("EdDSA", "stranger")];
    const { answer, verify } = await served(jwk);
    await verify(await sign());
    answer.mockImplementation(() => new Response("", { status: 500 }));
    for (let second = 0; second < 60; second++) {
      advance(1);
      await expect(verify(await stranger.sign())).rejects.toThrow();
    }
    expect(answer).toHaveBeenCalledTimes(1 + 5);
    advance(3000);
    await verify(await sign());
    advance(600);
    await expect(verify(await sign())).rejects.toMatchObject({ code: "issuer-unavailable" });
  });

  test("that is over the size limit gives a 503, and the operator the cause", async () => {
    const { jwk, sign } = await issuer("EdDSA");
    const { answer, url } = await served();
    answer.mockImplementation(() => Response.json({ keys: [jwk], pad: "x".repeat(2 ** 20) }));
    const { notary, errors } = await testNotary({ issuers: [{ keys: url }] });
    await expect(notary.check(await sign())).rejects.toMatchObject({
      status: 503,
      code: "issuer-unavailable",
    });
    expect(errors[0]?.message).toContain("more than 1048576 bytes");
  });
});

test.for(["EdDSA", "ES256", "RS256", "PS256"])(
  "oidc-provider's %s access tokens get receipts",
  async (alg) => {
    const server = createServer();
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close());
    const iss = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    const resource = `https://${SERVICE}`;
    const { notary, keys, log, receipts } = await testNotary({
      issuers: [{ keys: `${iss}/jwks`, iss }],
      audience: resource,
    });
    const client = { client_id: "agent", client_secret: "secret", grant_types: ["client_credentials"] };
    const provider = new Provider(iss, {
      jwks: { keys: [(await issuer(alg)).privateJwk] },
      clients: [{ ...client, redirect_uris: [], response_types: [], id_token_signed_response_alg: alg }],
      ttl: { ClientCredentials: 600 },
      features: {
        devInteractions: { enabled: false },
        clientCredentials: { enabled: true },
        resourceIndicators: {
          enabled: true,
          getResourceServerInfo: () => ({ scope: "", accessTokenFormat: "jwt", jwt: { sign: { alg } } }),
        },
      },
      extraTokenClaims: () => ({
        owner_hpke_pk: toText(keys.owner.publicKey, "base64url"),
        sello_logs: log.policy.logs.map(({ url }) => url),
      }),
    });
    server.on("request", provider.callback());
    const tokenFor = async (resource: string) => {
      const body = new URLSearchParams({ grant_type: "client_credentials", resource });
      const headers = { authorization: `Basic ${btoa("agent:secret")}` };
      return (await (await fetch(`${iss}/token`, { method: "POST", body, headers })).json()).access_token;
    };

    const [ours, foreign] = [await tokenFor(resource), await tokenFor("https://another.example")];
    const pay = notary.wrap("pay", () => "ok");
    await pay(1, { token: ours });
    await expect(pay(1, { token: foreign })).rejects.toMatchObject({ code: "token-audience" });
    expect(await receipts([ours])).toMatchObject([{ status: "success" }]);
    expect(await receipts([foreign])).toMatchObject([{ status: "denied" }]);
  },
);
