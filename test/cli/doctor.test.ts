import { chmodSync, copyFileSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import type { Check } from "../../cli/doctor/check.ts";
import { x25519KeyPair } from "../../src/crypto/hpke.ts";
import { generateKey } from "../../src/identity/key-file.ts";
import { kidHex } from "../../src/identity/registry.ts";
import { listen } from "../../src/io/listen.ts";
import { setUp } from "../evidence/directory.ts";
import { sello } from "../support/processes.ts";
import { withRevocation } from "../support/registries.ts";
import { tempDir } from "../support/temp-dir.ts";

/** The exit code, and each check that was not ok. Every such check must say how to mend it. */
async function doctor(dir: string) {
  const { code, stdout } = await sello(["doctor", "--dir", dir, "--json"]);
  const faults = (JSON.parse(stdout).checks as Check[]).filter(({ state }) => state !== "ok");
  for (const { mend } of faults) expect(mend).toMatch(/\w+ \w+/);
  return [code, ...faults.map((check) => `${check.area} ${check.state} ${check.code}`).sort()];
}

test("a sound set-up passes in every area, and nothing in it changes", async () => {
  const { dir, run, token } = await setUp();
  const state = () =>
    ["", ...readdirSync(dir, { recursive: true })].map((name) => [
      name,
      statSync(join(dir, `${name}`)).mtimeMs,
    ]);
  const before = state();
  const { code, stdout } = await run("doctor");
  expect([code, stdout.trim().split("\n").at(-1)]).toEqual([0, "0 problems, 0 warnings, 0 unchecked."]);
  const areas = new Set(Array.from(stdout.matchAll(/^ok +(\w+)/gm), ([, area]) => area));
  expect([...areas].join()).toBe("keys,registry,issuer,token,policy,log,witness,clock,outbox");
  expect(stdout).not.toContain(token);
  expect(state()).toEqual(before);
});

test("each role is asked only for what that role needs", async () => {
  const { dir } = await setUp();
  const only = (...names: string[]) => {
    const folder = tempDir();
    for (const name of names) copyFileSync(join(dir, name), join(folder, name));
    return doctor(folder);
  };
  expect(
    await Promise.all([
      only("owner.key.json", "log.policy", "registry.json", "registry.json.sig", "root.pub.json"),
      only("service.key.json", "issuer.pub.json", "log.policy"),
      only("issuer.key.json", "owner.pub.json"),
      only("owner.key.json"),
    ]),
  ).toEqual([[0], [0], [0], [3, "policy problem file-missing", "registry problem file-missing"]]);
  expect((await sello(["doctor", "--dir", tempDir()])).code).toBe(2);
});

test("many faults are each told in one run", async () => {
  const { dir, save, issue, keys, registry, writeRegistry, served } = await setUp();
  chmodSync(join(dir, "owner.key.json"), 0o644);
  save("service.pub.json", JSON.stringify({ ...generateKey("service"), d: undefined }));
  await writeRegistry(withRevocation(registry, kidHex(keys.service.kid), Date.now()));
  save(
    "token.jwt",
    issue({
      issuerKey: keys.root,
      ownerKey: x25519KeyPair().publicKey,
      logs: ["https://other.test/api"],
      lifetimeSeconds: -1,
    }),
  );
  save("log.policy", served.policyText.replaceAll("auditors", "some").replace("some 2", "some 1"));
  expect(await doctor(dir)).toEqual([
    3,
    "keys problem key-exposed",
    "keys problem key-pair-mismatch",
    "policy warning auditors-missing",
    "policy warning quorums-disjoint",
    "registry problem key-revoked",
    "token problem log-untrusted",
    "token problem owner-key-mismatch",
    "token problem token-signature-invalid",
    "token warning token-expired",
  ]);
});

test("a log that recorded references name, and the policy lacks, is told once", async () => {
  const { dir, save, served } = await setUp();
  const record = (digit: string) =>
    JSON.stringify({ reference: digit.repeat(64), logs: [served.url, "https://other.test/api"] });
  save("token.jwt", `${record("a")}\n${record("b")}\n`);
  expect(await doctor(dir)).toEqual([3, "token problem log-untrusted"]);
});

test("a log that is down could not be checked, and what a stopped service left is a problem", async () => {
  const { dir, served, notary, token, save } = await setUp();
  await served.stopServing();
  expect(await doctor(dir)).toEqual([4, "log unchecked unreachable"]);
  await notary.wrap("greet", () => "hi")(null, { token });
  await notary.close(0);
  save("registry.json", `${readFileSync(join(dir, "registry.json"))}\r\n`);
  rmSync(join(dir, "issuer.pub.json"));
  expect(await doctor(dir)).toEqual([
    3,
    "issuer warning issuer-missing",
    "log unchecked unreachable",
    "outbox problem outbox-stuck",
    "registry problem registry-signature-invalid",
  ]);
  expect((await sello(["doctor", "--dir", dir])).stdout).toMatch(/its registry has the service's key/);
});

test("a far clock, a failing witness and a witness with another key are told apart", async () => {
  const hourAgo = () => Date.now() - 3_600_000;
  const { dir, served, save } = await setUp({ now: hourAgo });
  const stranger = (await (await setUp()).served.api.checkpoint()).replaceAll("witness.test", "other.test");
  const front = await listen({
    async fetch({ url }) {
      const { pathname, search } = new URL(url);
      if (pathname.startsWith("/w1/")) return new Response("", { status: 503 });
      if (pathname.startsWith("/w2/")) return new Response(stranger);
      const reply = await fetch(new URL(pathname + search, served.endpoint));
      return new Response(await reply.arrayBuffer(), {
        headers: { date: new Date(hourAgo()).toUTCString() },
      });
    },
  });
  onTestFinished(() => front.close());
  const policy = served.policyText.replace(served.endpoint, `${front.url}/api`);
  save(
    "log.policy",
    policy.replace(/^witness (w[12]) .*/gm, (line, name) => `${line} ${front.url}/${name}`),
  );
  expect(await doctor(dir)).toEqual([
    3,
    "clock problem clock-skew",
    "log unchecked checkpoint-stale",
    "witness problem witness-key-mismatch",
    "witness warning witness-unreachable",
  ]);
});
