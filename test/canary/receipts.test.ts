import { generateKeyPairSync } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { SignJWT } from "jose";
import { expect, onTestFinished, test, vi } from "vitest";
import { parseToken } from "../../src/identity/token.ts";
import { bearer } from "../mcp/servers.ts";
import { hashHex, testNotary } from "../support/notaries.ts";
import { tempDir } from "../support/temp-dir.ts";
import { ask, FIRST_BUCKET, read, testCanary } from "./probing.ts";

async function notarized(options = {}) {
  const made = await testNotary();
  const actions = async (token: string) => (await made.receipts([token])).map((row) => row.actionType);
  return { ...made, actions, ...(await testCanary({ notary: made.notary, ...options })) };
}

test("the fetch and the verdicts are receipts of the token that asked, whatever the fetcher sends", async () => {
  const { canary, token, issue, receipts, actions } = await notarized();
  const other = issue();
  const { url, sessionId } = await canary.issue({ token: `Bearer ${token}` });
  await fetch(url, { method: "HEAD" });
  const headers = { ...bearer(other), "user-agent": `a\tb${"c".repeat(300)}` };
  const page = await (await fetch(url, { headers })).text();
  const sentinel = page.match(/<code>(.*)<\/code>/)?.[1] as string;
  const passed = await canary.verify({ token, sessionId, sentinel });
  await canary.verify({ token, sessionId, sentinel: "guess" });

  const session = { "canary.session": sessionId };
  expect(await receipts([token])).toMatchObject([
    { actionType: "canary.issue", status: "success", fields: session },
    {
      actionType: "canary.fetch",
      status: "success",
      outputHash: hashHex(page),
      fields: {
        ...session,
        "canary.bucket": FIRST_BUCKET,
        "canary.client": expect.stringMatching(/^h1:[0-9a-f]{16}$/),
        "canary.user-agent": `a b${"c".repeat(253)}`,
      },
    },
    {
      actionType: "canary.verdict.READ_VERIFIED",
      status: "success",
      inputHash: hashHex({ sessionId, sentinel }),
      outputHash: hashHex(passed),
      fields: { ...session, "canary.verdict": "READ_VERIFIED", "canary.bucket": FIRST_BUCKET },
    },
    {
      actionType: "canary.verdict.HALLUCINATED",
      status: "error",
      fields: { "canary.verdict": "HALLUCINATED" },
    },
  ]);
  expect(await actions(other)).toEqual([]);
});

test("a token can neither claim, take over nor block another's session id", async () => {
  const { canary, token, issue, actions } = await notarized({ rateLimit: 3 });
  const other = issue();
  const sessionId = "shared";
  const theirs = await canary.issue({ token: other, sessionId });
  const ours = await canary.issue({ token, sessionId });
  expect(ours.url).not.toBe(theirs.url);
  const sentinel = await read(ours.url);
  for (const _ of [1, 2, 3])
    expect((await canary.verify({ token: other, sessionId, sentinel })).verdict).toBe("REPLAY_SUSPECT");
  await expect(canary.verify({ token: other, sessionId, sentinel })).rejects.toMatchObject({ status: 429 });
  await canary.issue({ token: other, sessionId, ttlSeconds: 30 });
  expect((await canary.verify({ token, sessionId, sentinel })).verdict).toBe("READ_VERIFIED");
  expect(await actions(token)).toEqual(["canary.issue", "canary.fetch", "canary.verdict.READ_VERIFIED"]);
  expect(await actions(other)).not.toContain("canary.fetch");
});

test("knowing an id is not enough to fetch its page, nor is a key for another id", async () => {
  const { canary, token, actions } = await notarized();
  const { url } = await canary.issue({ token, sessionId: "a" });
  await canary.issue({ token, sessionId: "b" });
  for (const wrong of [url.slice(0, -33), url.slice(0, -1), url.replace("/a/", "/b/")])
    expect(await ask(wrong)).toMatchObject({ status: 404, error: "unknown_session" });
  expect(await actions(token)).toEqual(["canary.issue", "canary.issue"]);
});

test("the token is neither in the URL nor on disk, and what opens it is not on disk", async () => {
  const { canary, token, store, dir } = await notarized();
  const { url } = await canary.issue({ token, sessionId: "a" });
  await read(url);
  const key = url.slice(`${canary.url}/probe/canary/a/`.length);
  expect(key).toMatch(/^[0-9a-f]{32}$/);
  const files = [store, dir].flatMap((folder) =>
    readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile()),
  );
  const disk = Buffer.concat(files.map((file) => readFileSync(join(file.parentPath, file.name))));
  expect(disk.includes("sealedToken")).toBe(true);
  const signature = token.split(".")[2] as string;
  const encoded = Buffer.from(token).toString("base64url").slice(-40, -4);
  for (const form of [signature, Buffer.from(signature, "base64url"), encoded, key, Buffer.from(key, "hex")])
    expect(disk.includes(form)).toBe(false);
});

test("issuing and verifying over HTTP need a valid token", async () => {
  const { canary, token } = await notarized();
  const base = `${canary.url}/probe/canary`;
  for (const headers of [{}, bearer(`${token}x`)]) {
    expect((await fetch(base, { method: "POST", headers })).status).toBe(401);
    expect((await fetch(`${base}/a/verify?sentinel=b`, { headers })).status).toBe(401);
  }
  await expect(canary.issue({})).rejects.toMatchObject({ code: "token-missing" });
});

test("a page whose token has expired is refused, and its owner is told", async () => {
  const { canary, issue, receipts } = await notarized();
  const token = issue({ lifetimeSeconds: 120 });
  const { url } = await canary.issue({ token });
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 121_000 });
  onTestFinished(() => void vi.useRealTimers());
  expect(await ask(url)).toMatchObject({ status: 403, error: "token_expired" });
  vi.useRealTimers();
  expect((await receipts([token]))[1]).toMatchObject({ actionType: "canary.fetch", status: "denied" });
});

test("no page leaves without its receipt: not if the notary has closed, nor after a restart without one", async () => {
  const { canary, notary, token, reopen } = await notarized();
  const { url } = await canary.issue({ token });
  await notary.close();
  expect(await ask(url)).toMatchObject({ status: 503, error: "notary_closed" });
  await canary.close();
  const bare = await reopen({ notary: undefined });
  expect(await ask(url.replace(canary.url, bare.url))).toMatchObject({ status: 404 });
});

test("an ES256 token's twin gets no allowance of its own", async () => {
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const keys = join(tempDir(), "jwks.json");
  writeFileSync(keys, JSON.stringify({ keys: [publicKey.export({ format: "jwk" })] }));
  const made = await testNotary({ issuers: [{ keys }] });
  const { canary } = await testCanary({ notary: made.notary, rateLimit: 1 });
  const token = await new SignJWT(parseToken(made.token).claims)
    .setProtectedHeader({ alg: "ES256" })
    .sign(privateKey);
  const signature = Buffer.from(parseToken(token).signature).toString("hex");
  const order = 0xffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551n;
  const negated = (order - BigInt(`0x${signature.slice(64)}`)).toString(16).padStart(64, "0");
  const twin = token.replace(
    /[^.]+$/,
    Buffer.from(signature.slice(0, 64) + negated, "hex").toString("base64url"),
  );
  await canary.issue({ token });
  await expect(canary.issue({ token: twin })).rejects.toMatchObject({ code: "rate-limited" });
});
