import { readFileSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { expect, test } from "vitest";
import { generateKey, writeKeyFiles } from "../../src/identity/key-file.ts";
import { EMPTY_REGISTRY, kidHex, type Registry } from "../../src/identity/registry.ts";
import { writeSignedRegistry } from "../../src/identity/registry-source.ts";
import { createTrail } from "../../viewer/trail.ts";
import type { Changes } from "../../viewer/wire.ts";
import { sello, startSello } from "../support/processes.ts";
import { signRegistry, withRevocation } from "../support/registries.ts";
import { tempDir } from "../support/temp-dir.ts";
import { SHOP } from "../support/trails.ts";
import { eventually } from "./browser.ts";
import { rootKey, scene } from "./scene.ts";

const ask = (url: string, secret: string, init?: RequestInit) =>
  fetch(url, { ...init, headers: { authorization: `Bearer ${secret}` } });

async function served() {
  const { publish, calls, view } = await scene();
  await publish(...calls(2));
  const viewer = await view();
  const changes = async (): Promise<Changes> =>
    (await ask(`${viewer.origin}/api/changes`, viewer.secret)).json();
  await eventually(async () => (await changes()).rows).toHaveLength(2);
  return viewer;
}

test("no data is served without the secret, and the page itself holds none", async () => {
  const { origin, secret } = await served();
  expect(origin).toMatch(/^http:\/\/127\.0\.0\.1:/);
  for (const wrong of ["", secret.slice(0, -1), `${secret}0`, "0".repeat(secret.length)]) {
    expect((await ask(`${origin}/api/changes`, wrong)).status).toBe(401);
    expect((await ask(`${origin}/api/events/0`, wrong)).status).toBe(401);
    expect((await ask(`${origin}/api/evidence`, wrong, { method: "POST", body: "[0]" })).status).toBe(401);
  }
  expect(await (await ask(`${origin}/api/events/0`, secret)).json()).toMatchObject({ actionType: "call-0" });
  const html = await (await fetch(origin)).text();
  expect(html).not.toContain(secret);
  expect(html).not.toContain("call-0");
});

test("another host name is refused, even with the secret", async () => {
  const { origin, secret } = await served();
  const { port } = new URL(origin);
  const statusAs = (host: string, path: string) =>
    new Promise((resolve) => {
      const headers = { host: `${host}:${port}`, authorization: `Bearer ${secret}` };
      get(`${origin}${path}`, { headers }, (reply) => resolve(reply.resume().statusCode));
    });
  for (const path of ["/", "/api/changes"]) {
    for (const host of ["other.test", "127.0.0.1.other.test", "other.localhost"])
      expect(await statusAs(host, path)).toBe(403);
    expect(await statusAs("localhost", path)).toBe(200);
  }
});

test("no answer may be stored, framed or read by another origin, and none sets a cookie", async () => {
  const { origin, secret } = await served();
  for (const reply of [await fetch(origin), await ask(`${origin}/api/changes`, secret)]) {
    const headers = Object.fromEntries(reply.headers);
    expect(headers).toMatchObject({
      "cache-control": "no-store",
      "content-security-policy": "frame-ancestors 'none'",
      "cross-origin-resource-policy": "same-origin",
      "referrer-policy": "no-referrer",
    });
    expect(Object.keys(headers).join()).not.toMatch(/set-cookie|access-control/);
  }
});

test("a bad choice of evidence is refused with its cause", async () => {
  const { origin, secret } = await served();
  const refusal = async (body: string) => {
    const reply = await ask(`${origin}/api/evidence`, secret, { method: "POST", body });
    return `${reply.status} ${await reply.text()}`;
  };
  expect(await refusal("{")).toMatch(/^400 .*list of event numbers/);
  expect(await refusal("[0, 99]")).toMatch(/^409 .*not in the latest report/);
  expect(await refusal("[]")).toMatch(/^422 no receipt was chosen/);
});

test("a page is told only what changed: new events, altered ones, and those that a revocation took away", async () => {
  const { log, publish, calls, receipt, report, registry, key } = await scene();
  const trail = createTrail();
  async function step(options = {}) {
    const { version } = trail.changesSince(0);
    trail.update(await report(log.policy, options));
    return trail.changesSince(version);
  }
  await publish(...calls(3));
  expect((await step()).rows).toHaveLength(3);
  expect(await step()).toMatchObject({ rows: [], removed: [], problems: undefined });

  const timestamp = Date.now();
  await publish(receipt("new", { timestamp }));
  expect((await step()).rows).toMatchObject([{ id: 3, actionType: "new" }]);
  await publish(receipt("new", { timestamp }));
  expect((await step()).rows).toMatchObject([{ id: 3, flags: ["replayed"] }]);

  const revoked = await step({ registry: withRevocation(registry, kidHex(key.kid), 0) });
  expect(revoked).toMatchObject({ verdict: "found", removed: [0, 1, 2, 3], problems: { rejectedCount: 5 } });
  expect(trail.event(3)).toBeUndefined();
});

test("a check that fails later is told to the page, which keeps its events until checks work again", async () => {
  const { publish, calls, view, registry, token } = await scene();
  await publish(...calls(1));
  const [dir, root] = [tempDir(), rootKey()];
  const save = (saved: Registry) =>
    writeSignedRegistry(join(dir, "registry.json"), signRegistry(saved, root));
  writeFileSync(join(dir, "root.pub.json"), root.jwk);
  await save(registry);
  const { origin, secret } = await view({ dir, registry: undefined }, { tokens: [token], services: [SHOP] });
  const state = async () => {
    const { rows, failure }: Changes = await (await ask(`${origin}/api/changes`, secret)).json();
    return [rows.length, failure];
  };
  await eventually(state).toEqual([1, undefined]);
  await save(EMPTY_REGISTRY);
  await eventually(state).toEqual([1, expect.stringContaining("no service in the registry")]);
  await save(registry);
  await eventually(state).toEqual([1, undefined]);
});

async function ownerFolder() {
  const { log } = await scene();
  const dir = tempDir();
  await writeKeyFiles(join(dir, "owner.key.json"), generateKey("owner"));
  const root = rootKey();
  writeFileSync(join(dir, "root.pub.json"), root.jwk);
  await writeSignedRegistry(join(dir, "registry.json"), signRegistry(EMPTY_REGISTRY, root));
  writeFileSync(join(dir, "log.policy"), log.policyText);
  return ["view", "--dir", dir, "--reference", "ab".repeat(32)];
}

test("sello view prints its address once, serves the trail, and stops cleanly while a page waits", async () => {
  const running = startSello(await ownerFolder());
  const [url, origin, secret] = await running.printed(/(http:\S+)\/#(\w+)(?=\n)/);
  await eventually(async () => (await (await ask(`${origin}/api/changes`, secret)).json()).verdict).toBe(
    "verified",
  );
  const waiting = ask(`${origin}/api/changes?since=999999&hold`, secret).catch(() => {});
  const { code, stdout, stderr } = await running.kill("SIGINT");
  await waiting;
  expect({ code, stdout }).toEqual({ code: 0, stdout: `${url}\n` });
  expect(stderr).not.toContain(secret);
});

test("sello view ends with the cause when its first check cannot begin", async () => {
  const { code, stderr } = await sello([...(await ownerFolder()), "--expect", "misspelt"]);
  expect(code).toBe(2);
  expect(stderr).toContain("[service-unknown]");
});

test("--write-verifier needs no keys, and overwrites nothing", async () => {
  const cwd = tempDir();
  const write = () => sello(["view", "--write-verifier", "verify.html"], { cwd });
  expect((await write()).code).toBe(0);
  expect(readFileSync(join(cwd, "verify.html"), "utf8")).toContain("connect-src 'none'");
  expect(await write()).toMatchObject({ code: 2, stderr: expect.stringContaining("[file-exists]") });
});
