import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { expect, test } from "vitest";
import { toText } from "../../src/crypto/bytes.ts";
import { notarize } from "../../src/service/mcp/index.ts";
import { servedLog } from "../support/logs.ts";
import { testNotary } from "../support/notaries.ts";
import { connectClient, listenerFor, PATIENT, SETUPS, serve, shop, shopState, summary } from "./servers.ts";

async function start(options: Parameters<typeof testNotary>[0]) {
  const made = await testNotary(options);
  const state = shopState();
  const { url } = await serve(listenerFor(SETUPS[5], () => notarize(shop(2, state), made.notary)));
  const pay = async (token: string, to = "ann") =>
    (await connectClient(SETUPS[5], url, token)).callTool({ name: "pay", arguments: { to } });
  return { ...made, ...state, pay };
}

test.each(["RS256", "ES256"])(
  "a %s token with empty sello_logs works, unless it is for another service",
  async (alg) => {
    const { publicKey, privateKey } = await generateKeyPair(alg);
    const { keys, pay, ran, receipts } = await start({ issuers: [{ keys: await exportJWK(publicKey) }] });
    const claims = { owner_hpke_pk: toText(keys.owner.publicKey, "base64url"), sello_logs: [] };
    const sign = (more: object) =>
      new SignJWT({ ...claims, ...more })
        .setProtectedHeader({ alg })
        .setJti(crypto.randomUUID())
        .setExpirationTime("1h")
        .sign(privateKey);
    const [good, foreign] = [await sign({}), await sign({ aud: "elsewhere.example" })];
    await pay(good);
    await expect(pay(foreign, "eve")).rejects.toThrow();
    expect(summary(await receipts([good]))).toEqual(["mcp.tools/call.pay success"]);
    expect(await receipts([foreign])).toMatchObject([{ status: "denied" }]);
    expect(ran).toEqual(["pay ann"]);
  },
);

test("after a JWKS rotation the new key's token works, and the old one's no longer does", async () => {
  const [old, next] = [await generateKeyPair("ES256"), await generateKeyPair("RS256")];
  let published = await exportJWK(old.publicKey);
  const jwks = await serve((_, res) => res.end(JSON.stringify({ keys: [published] })));
  const { keys, pay, ran, receipts } = await start({ issuers: [{ keys: jwks.url }] });
  const sign = (alg: string, { privateKey }: typeof old) =>
    new SignJWT({ owner_hpke_pk: toText(keys.owner.publicKey, "base64url") })
      .setProtectedHeader({ alg })
      .setJti(crypto.randomUUID())
      .sign(privateKey);
  const [before, after] = [await sign("ES256", old), await sign("RS256", next)];
  await pay(before, "ann");
  published = await exportJWK(next.publicKey);
  // The keys are read again at most once a second.
  await expect.poll(() => pay(after, "bob"), { ...PATIENT, interval: 200 }).toBeDefined();
  await expect(pay(before, "eve")).rejects.toMatchObject({ data: { code: "token-signature-invalid" } });
  expect(ran).toEqual(["pay ann", "pay bob"]);
  expect(summary(await receipts([before, after]))).toEqual(Array(2).fill("mcp.tools/call.pay success"));
});

test("calls are answered while the log says 503, and no receipt is lost", async () => {
  const log = await servedLog();
  let refusals = 0;
  let down = true;
  const front = await serve(async (req, res) => {
    if (down) return void res.writeHead(503).end(`${refusals++}`);
    const { method, url } = req;
    const body = method === "POST" ? Buffer.concat(await req.toArray()) : undefined;
    const headers = { "content-type": req.headers["content-type"] ?? "" };
    const reply = await fetch(new URL(url as string, log.endpoint), { method, body, headers });
    res
      .writeHead(reply.status, { "content-type": reply.headers.get("content-type") ?? "" })
      .end(Buffer.from(await reply.arrayBuffer()));
  });
  const endpoint = log.endpoint.replace(new URL(log.endpoint).origin, new URL(front.url).origin);
  const policy = { ...log.policy, logs: log.policy.logs.map((each) => ({ ...each, endpoint })) };
  const { token, pay, receipts } = await start({ log: { policy } });
  await Promise.all(Array.from({ length: 20 }, (_, i) => pay(token, `${i}`)));
  await expect.poll(() => refusals, PATIENT).toBeGreaterThan(0);
  down = false;
  expect(summary(await receipts())).toEqual(Array(20).fill("mcp.tools/call.pay success"));
});
