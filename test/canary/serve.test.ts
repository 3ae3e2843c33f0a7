import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { bearer, connectClient, INFO, toolCall } from "../mcp/servers.ts";
import { servedLog } from "../support/logs.ts";
import { SERVICE, testDirectory } from "../support/notaries.ts";
import { sello, startProgram, startSello } from "../support/processes.ts";
import { tempDir } from "../support/temp-dir.ts";
import { ask, read, toolJson } from "./probing.ts";

async function start(dir: string, flags: string[], env = {}) {
  const child = startSello(["canary", "serve", "--port", "0", "--dir", dir, ...flags], { env });
  const [, url = ""] = await child.printed(/listening on (\S+)\n/);
  return { ...child, url };
}

test("after a SIGKILL an honest read still verifies, and an issued page's fetch still reaches its owner", async () => {
  const { dir, token } = await testDirectory(await servedLog());
  const headers = bearer(token);
  const first = await start(dir, []);
  const issue = () => ask(`${first.url}/probe/canary`, { method: "POST", headers });
  const [before, after] = [await issue(), await issue()];
  const sentinel = await read(before.url);
  const killed = await first.kill("SIGKILL");

  const second = await start(dir, ["--mcp"]);
  const verify = `${second.url}/probe/canary/${before.sessionId}/verify?sentinel=${sentinel}`;
  expect(await ask(verify, { headers })).toMatchObject({ verdict: "READ_VERIFIED" });
  const claim = {
    session_id: after.sessionId,
    sentinel: await read(after.url.replace(first.url, second.url)),
  };
  for (const setup of [{ major: 1 }, { major: 2, modern: true }] as const) {
    const { callTool } = await connectClient({ ...setup, stateful: false }, `${second.url}/mcp`, token);
    const answer = toolJson(await callTool({ name: "canary_verify", arguments: claim }));
    expect(answer.verdict).toBe("READ_VERIFIED");
  }
  expect((await fetch(`${second.url}/mcp`, { method: "POST" })).status).toBe(401);
  const stopped = await second.kill("SIGTERM");
  expect(stopped).toMatchObject({ code: 0, stderr: "" });
  const secret = readFileSync(join(dir, "canary-store/secret"), "utf8").trim();
  for (const hidden of [secret, token, sentinel])
    expect(JSON.stringify([killed, stopped])).not.toContain(hidden);

  writeFileSync(join(dir, "token.jwt"), token);
  const env = { SELLO_DIR: dir };
  expect((await sello(["reconstruct"], { env })).stdout).toMatch(/canary\.verdict\.READ_VERIFIED +success/);
  const json = await sello(["reconstruct", "--json"], { env });
  expect(json.code).toBe(0);
  const fields = (type: string, name: string) =>
    JSON.parse(json.stdout)
      .events.filter(({ actionType }: { actionType: string }) => actionType === type)
      .flatMap(({ receipts }: { receipts: { fields: Record<string, Record<string, string>> }[] }) =>
        receipts.map((receipt) => receipt.fields[SERVICE]?.[name]),
      );
  expect(fields("canary.fetch", "canary.session").sort()).toEqual([before.sessionId, after.sessionId].sort());
  expect(fields("canary.verdict.READ_VERIFIED", "canary.verdict")).toEqual(Array(3).fill("READ_VERIFIED"));
});

test("on stdio it speaks only MCP, shares its store with another process, and ends with its input", async () => {
  const dir = tempDir();
  const env = { SELLO_CANARY_WITHOUT_RECEIPTS: "true", SELLO_CANARY_SENTINEL_BYTES: "16" };
  const [stdio, http] = await Promise.all([start(dir, ["--stdio"], env), start(dir, [], env)]);
  const send = (message: object) => stdio.child.stdin.write(`${JSON.stringify(message)}\n`);
  const answer = async (id: number) => JSON.parse((await stdio.printed(RegExp(`^.*"id":${id}.*}$`, "m")))[0]);
  const params = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: INFO };
  send({ jsonrpc: "2.0", id: 1, method: "initialize", params });
  await answer(1);
  send(toolCall(2, "canary_issue", { arguments: { session_id: "a" } }));
  expect(toolJson((await answer(2)).result).url).toBe(`${stdio.url}/probe/canary/a`);
  const sentinel = await read(`${http.url}/probe/canary/a`);
  expect(sentinel).toHaveLength(22);
  send(toolCall(3, "canary_verify", { arguments: { session_id: "a", sentinel } }));
  expect(toolJson((await answer(3)).result).verdict).toBe("READ_VERIFIED");
  stdio.child.stdin.end();
  const { code, stdout } = await stdio.exited;
  expect([code, stdout.split("\n").flatMap((line) => (line ? JSON.parse(line).id : []))]).toEqual([
    0,
    [1, 2, 3],
  ]);
});

test("with no keys it does not start, and names the way to go without", async () => {
  const { code, stderr } = await sello(["canary", "serve", "--port", "0", "--dir", tempDir()]);
  expect([code, stderr]).toEqual([2, expect.stringContaining("--without-receipts")]);
});

test("with no MCP package installed, the library and the HTTP server work, and --mcp names what to install", async () => {
  const [root, copy] = [join(import.meta.dirname, "../.."), tempDir()];
  for (const name of ["src", "cli", "package.json"])
    cpSync(join(root, name), join(copy, name), { recursive: true });
  for (const name of Object.keys(JSON.parse(readFileSync(join(root, "package.json"), "utf8")).dependencies)) {
    mkdirSync(dirname(join(copy, "node_modules", name)), { recursive: true });
    symlinkSync(join(root, "node_modules", name), join(copy, "node_modules", name));
  }
  const script = `import { openCanary } from "sello-receipts/canary";
    console.log((await (await openCanary()).issue({})).ok);`;
  writeFileSync(join(copy, "script.ts"), script);
  const run = (file: string, ...args: string[]) => startProgram(join(copy, file), args, { cwd: copy });
  const serve = ["canary", "serve", "--port", "0", "--without-receipts"];
  // The script never closes its canary, and still ends.
  const [library, mcp, [, url]] = await Promise.all([
    run("script.ts").exited,
    run("cli/main.ts", ...serve, "--mcp").exited,
    run("cli/main.ts", ...serve).printed(/listening on (\S+)\n/),
  ]);
  expect(library).toMatchObject({ code: 0, stdout: "true\n" });
  expect(mcp).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("npm install @modelcontextprotocol/server"),
  });
  await read((await ask(`${url}/probe/canary`, { method: "POST" })).url);
});
