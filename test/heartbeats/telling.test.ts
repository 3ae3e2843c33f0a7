import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { Hono } from "hono";
import { expect, onTestFinished, test } from "vitest";
import { tellAnchor } from "../../src/index.ts";
import { listen } from "../../src/io/listen.ts";
import { anchorHono, anchorNode } from "../../src/service/http/index.ts";
import { servedLog } from "../support/logs.ts";
import { SERVICE, testDirectory, testNotary } from "../support/notaries.ts";
import { sello, startSello } from "../support/processes.ts";
import { every, heard } from "./anchored.ts";

async function serve(handler: Parameters<typeof createServer>[1]) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

test("a Node or Hono service can be told, at the usual path or its own, with no receipt but heartbeats", async () => {
  const { notary, issue, report } = await testNotary();
  const hono = await listen(new Hono().post("/own", anchorHono(notary)));
  onTestFinished(() => hono.close());
  const node = await serve(anchorNode(notary));
  for (const url of [node, `${hono.url}/own`])
    expect(await tellAnchor(url, issue(every(600)))).toMatchObject({ service: SERVICE, interval: 600 });
  expect(await report()).toMatchObject({ events: [], heartbeats: [{ count: 1 }, { count: 1 }] });
  expect((await fetch(node, { method: "POST" })).status).toBe(401);
  expect((await fetch(node)).status).toBe(405);
  const stranger = issue({ heartbeats: { anchors: ["other.example"], interval: 60 } });
  await expect(tellAnchor(node, stranger)).rejects.toMatchObject({ code: "not-an-anchor" });
});

test("a 200 from something that is no anchor is no promise, and an echoed token is not shown", async () => {
  const { issue } = await testDirectory(await servedLog());
  const token = issue(every(60));
  const page = await serve((_, res) => res.end("<html>"));
  await expect(tellAnchor(page, token)).rejects.toMatchObject({ code: "not-an-anchor" });
  const echo = await serve((req, res) =>
    res.writeHead(401).end(JSON.stringify({ code: "no", detail: req.headers.authorization })),
  );
  await expect(tellAnchor(echo, token)).rejects.toThrow(/Bearer \(the token\)$/);
});

test("the command line issues a token, tells a proxy, and shows the owner who beats and who was not told", async () => {
  const { dir, report } = await testDirectory(await servedLog());
  const options = { env: { SELLO_DIR: dir } };
  const upstream = await serve((_, res) => res.writeHead(500).end());
  const proxy = startSello(["proxy", "--upstream", `${upstream}/mcp`, "--port", "0"], options);
  const [, origin] = await proxy.printed(/listening on (http:\/\/[\d.:]+)/);
  const [file, record] = [join(dir, "token.jwt"), join(dir, "record")];
  const issue = (...more: string[]) => sello(["token", "issue", "--anchor", SERVICE, ...more], options);

  const [failed, tooMany, issued] = await Promise.all([
    issue("--tell", upstream, "--record", `${record}.not`),
    issue("--heartbeat", "1s", "--expires-in", "1d"),
    issue(
      "--anchor",
      "b.example",
      "--heartbeat",
      "10m",
      "--tell",
      origin,
      "--recipient",
      join(dir, "owner.pub.json"),
      "--record",
      record,
    ),
  ]);
  expect([failed.code, failed.stdout, existsSync(`${record}.not`)]).toEqual([2, "", false]);
  expect([tooMany.code, tooMany.stderr]).toEqual([2, expect.stringContaining("at least 9 s")]);
  expect(issued.stderr).toMatch(/told +payments.*every 600 s.*\n.*not told here: b.example/);
  writeFileSync(file, issued.stdout);
  await heard(() => report([issued.stdout]), 1);

  const [again, told, inspected, trail] = await Promise.all([
    issue("--out", file, "--record", `${record}.not`),
    sello(["token", "tell", origin], options),
    sello(["token", "inspect"], options),
    sello(["reconstruct", "--token-file", record], options),
  ]);
  // Its record would have the owner wait for the heartbeats of a token that nobody holds.
  expect([again.code, existsSync(`${record}.not`)]).toEqual([2, false]);
  expect([told.code, told.stdout]).toEqual([0, expect.stringContaining(`told   ${SERVICE}`)]);
  expect(inspected.stdout).toContain(`every 600 s from ${SERVICE}, b.example; 6 each in all`);
  expect(trail.stdout).toContain(`${SERVICE}: 1 heartbeat for 1 token, the last at`);
  expect(trail.stdout).toContain("b.example were not checked, as that anchor is in no registry");
  expect(inspected.stdout).toMatch(/sello_recipients \["[\w-]{43}"\]/);
  expect(trail.code).toBe(4);
}, 90_000);
