import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { get } from "node:https";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { createEvents } from "../../cli/events.ts";
import { SelloError } from "../../src/error.ts";
import { envelope } from "../log/fixtures.ts";
import { PATIENT } from "../log/rig.ts";
import { logProcesses } from "../support/log-processes.ts";
import { sello, startSello } from "../support/processes.ts";
import { tempDir } from "../support/temp-dir.ts";
import { registerService } from "./registered.ts";

const text = async (url: string) => {
  const reply = await fetch(url);
  return `${reply.status} ${await reply.text()}`;
};

test("a log shows its state on the admin port alone, reloads on SIGHUP, and drains on SIGTERM", async () => {
  const dir = tempDir();
  const { key, revoke } = await registerService(dir);
  const { log, witness, client } = await logProcesses({ dir, args: ["--admin-port", "0"] });
  const [, admin] = await log.printed(/health and metrics on (\S+)\n/);
  const metrics = async () => (await text(`${admin}/metrics`)).split("\n");
  const first = envelope({ key });
  await client.append([first, envelope()]);
  await fetch(`${log.endpoint}/no/such/path`);
  expect(await metrics()).toEqual(
    expect.arrayContaining([
      "sello_ready 1",
      "sello_log_size 3",
      "sello_log_witnessed_size 3",
      'sello_log_witness_lag_leaves{witness="w1"} 0',
      'sello_log_append_seconds_bucket{le="+Inf"} 1',
      'sello_log_placed_total{proof="proven"} 1',
      'sello_log_refusals_total{code="kid-unknown"} 1',
      'sello_log_refusals_total{code="not-found"} 1',
    ]),
  );
  expect([await text(`${admin}/healthz`), await text(`${admin}/readyz`)]).toEqual(["200 ok\n", "200 ok\n"]);
  for (const url of [`${log.endpoint}/metrics`, new URL("/metrics", log.endpoint)])
    expect((await fetch(url)).status).toBe(404);

  // With its witness gone, the append is under way for as long as the log waits for one.
  await witness.kill();
  const underWay = client.append([envelope({ key })]);
  await expect.poll(metrics, PATIENT).toContain('sello_log_witness_lag_leaves{witness="w1"} 2');
  log.child.kill("SIGTERM");
  await log.printed(/^stopping$/m);
  expect(await text(`${admin}/readyz`).catch(() => "503 stopping\n")).toBe("503 stopping\n");
  expect(await underWay).toMatchObject({ results: [{ index: 3 }], proof: null });
  expect((await log.exited).code).toBe(0);

  await witness.restart();
  const again = await log.restart();
  await revoke();
  again.child.kill("SIGHUP");
  await again.printed(/reload finished/);
  expect((await client.append([envelope({ key })])).results).toMatchObject([{ code: "key-revoked" }]);
  writeFileSync(join(dir, "registry.json"), "{}");
  again.child.kill("SIGHUP");
  await again.printed(/registry\.json.*\[registry-/);
  expect((await client.append([first])).results).toMatchObject([{ index: 1 }]);
}, 120_000);

test("variables stand in for flags, and a bad one is named before anything is made", async () => {
  const { dir, log } = await logProcesses();
  await log.kill();
  const store = join(dir, "elsewhere");
  const serve = (env: Record<string, string>) =>
    sello(["log", "serve", "--port", "0"], { env: { SELLO_DIR: dir, SELLO_LOG_STORE: store, ...env } });
  for (const [env, cause] of [
    [{ SELLO_LOG_OPEN: "true", SELLO_LOG_BITS: "many" }, 'SELLO_LOG_BITS cannot be "many"'],
    [{ SELLO_LOG_OPEN: "False" }, "root.pub.json"],
    [{ SELLO_LOG_OPEN: "1", SELLO_REGISTRY: "registry.json" }, "a registry is given too"],
    [{ SELLO_LOG_OPEN: "1", SELLO_LOG_TLS_CERT: "cert.pem" }, "--tls-cert and --tls-key"],
  ] as const) {
    expect(await serve(env)).toMatchObject({ code: 2, stderr: expect.stringContaining(cause) });
  }
  expect(existsSync(store)).toBe(false);

  const env = {
    SELLO_DIR: dir,
    SELLO_LOG_OPEN: "true",
    SELLO_LOG_OUTPUT: "json",
    SELLO_LOG_PORT: "outranked",
  };
  const json = startSello(["log", "serve", "--port", "0"], { env });
  await json.printed(/"event":"key"/);
  const { stdout } = await json.kill("SIGTERM");
  expect(
    stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line)),
  ).toMatchObject([
    { level: "info", event: "listening", endpoint: expect.stringMatching(/^http:\/\/127.0.0.1:\d+\/api$/) },
    { event: "key" },
    { event: "stopping", time: expect.stringMatching(/Z$/) },
  ]);
}, 120_000);

test("a server speaks TLS, takes a new certificate on SIGHUP, and keeps it when the next is bad", async (context) => {
  if (spawnSync("openssl", ["version"]).error) context.skip("openssl is not installed");
  const { dir } = await logProcesses();
  const [cert, key] = [join(dir, "cert.pem"), join(dir, "key.pem")];
  function issue() {
    const request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
    spawnSync("openssl", [...request.split(" "), "-out", cert, "-keyout", key]);
    return readFileSync(cert);
  }
  const old = issue();
  const log = startSello([
    "log",
    "serve",
    "--open",
    "--dir",
    dir,
    "--port",
    "0",
    "--tls-cert",
    cert,
    "--tls-key",
    key,
  ]);
  const [, endpoint] = await log.printed(/listening on (https:\S+)\n/);
  const statusTrusting = (ca: Buffer) =>
    new Promise((resolve) =>
      get(`${endpoint}/checkpoint`, { ca, agent: false }, (reply) => resolve(reply.resume().statusCode)).on(
        "error",
        () => resolve("untrusted"),
      ),
    );
  expect(await statusTrusting(old)).toBe(200);
  const renewed = issue();
  log.child.kill("SIGHUP");
  await log.printed(/reload finished/);
  writeFileSync(cert, "half a certificate");
  log.child.kill("SIGHUP");
  await log.printed(/tls-invalid/);
  expect([await statusTrusting(old), await statusTrusting(renewed)]).toEqual(["untrusted", 200]);
}, 120_000);

test("a flood of one problem is counted in full but printed in part, one harmless line each", () => {
  const printed = vi.spyOn(console, "error").mockImplementation(() => {});
  let time = 0;
  const events = createEvents("json", () => time);
  const message = "a witness said\n\u001b[2J";
  for (let i = 0; i < 100; i++) events.problem(new SelloError("witness-refused", message));
  events.problem(new Error("another"));
  time += 10_000;
  events.problem(new SelloError("witness-refused", "still"));
  const lines = printed.mock.calls.map(([line]) => line);
  printed.mockRestore();
  expect(lines).toHaveLength(12);
  expect(lines[0]).toMatch(/^[ -~]+$/);
  expect(JSON.parse(lines[0])).toMatchObject({ level: "error", code: "witness-refused", message });
  expect(events.metrics()).toContain('sello_problems_total{code="witness-refused"} 101\n');
});
