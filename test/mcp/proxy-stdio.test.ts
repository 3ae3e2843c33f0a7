import { join } from "node:path";
import { createInterface } from "node:readline";
import { PassThrough } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { callHashes, TOKEN_KEY } from "../../src/service/mcp/index.ts";
import { proxyStdio } from "../../src/service/mcp/proxy/stdio.ts";
import { servedLog } from "../support/logs.ts";
import { hashHex, testDirectory, testNotary } from "../support/notaries.ts";
import { sello, startSello } from "../support/processes.ts";
import { summary, toolCall } from "./servers.ts";

const SERVER = ["--", process.execPath, join(import.meta.dirname, "line-server.mjs")];
const line = (message: unknown) => `${typeof message === "string" ? message : JSON.stringify(message)}\n`;

async function start() {
  const directory = await testDirectory(await servedLog());
  const env = { SELLO_DIR: directory.dir, SELLO_TOKEN: directory.token, KEPT: "1" };
  const proxy = startSello(["proxy", ...SERVER], { env });
  const write = (...messages: unknown[]) => proxy.child.stdin.write(messages.map(line).join(""));
  async function end() {
    proxy.child.stdin.end();
    const ended = await proxy.exited;
    return {
      ...ended,
      answers: ended.stdout
        .trim()
        .split("\n")
        .filter(Boolean)
        .map((text) => JSON.parse(text)),
    };
  }
  return { ...directory, ...proxy, env, write, end };
}

test("the server is sent what was hashed, however the client framed it, and none of the notary's settings", async () => {
  const { write, end, receipts } = await start();
  const repeated = `{"jsonrpc":"2.0","id":1,"method":"ping","method":"tools/call","Method":"x","params":{"name":"a","name":"b","_meta":{"${TOKEN_KEY}":"t"}}}`;
  write(
    `\ufeff${repeated}\r`,
    "",
    `${JSON.stringify(toolCall(2, "a"))}\r${JSON.stringify(toolCall(3, "a"))}`,
    [toolCall(4, "a")],
    toolCall(null, "a"),
    toolCall(5, "a", { arguments: { pad: "x".repeat(5 << 20) } }),
    toolCall(6, "a", { NAME: "b" }),
    '{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"a","arguments":{"id":9007199254740993}}}',
    toolCall(undefined, "die"),
    toolCall(8, "env"),
    toolCall(9, "big"),
    toolCall(10, "later"),
  );
  const { code, answers, stdout, stderr } = await end();
  const to = (id: unknown) => answers.filter((answer) => answer.id === id);
  expect(code).toBe(0);
  expect(to(1)[0].result.line).toBe(
    '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"b","_meta":{}}}',
  );
  expect(to(null).map(({ error }) => error.message)).toEqual(
    [/not one JSON value/, /batches/, /id must/, /bytes at most/].map((pattern) =>
      expect.stringMatching(pattern),
    ),
  );
  expect(to(8)[0].result.names).toEqual(["KEPT"]);
  expect(stdout).toContain('"n":9007199254740993');
  expect(stderr).toContain("other than JSON-RPC: noise");
  expect(to(10)).toMatchObject([{ result: { later: true } }]);
  const rows = await receipts();
  expect(summary(rows).sort()).toEqual([
    "mcp.tools/call.a denied name-ambiguous",
    "mcp.tools/call.a denied number-inexact",
    "mcp.tools/call.b success",
    "mcp.tools/call.big success",
    "mcp.tools/call.die denied request-id-missing",
    "mcp.tools/call.env success",
    "mcp.tools/call.later success",
  ]);
  expect(rows.find(({ actionType }) => actionType === "mcp.tools/call.b")).toMatchObject(
    callHashes(toolCall(1, "b"), to(1)[0]),
  );
});

test("a server that dies in mid-call leaves an unknown outcome, and the client is told", async () => {
  const { write, exited, receipts } = await start();
  write(toolCall(1, "die"));
  expect(await exited).toMatchObject({ code: 1, stdout: expect.stringContaining("the outcome is unknown") });
  expect(summary(await receipts())).toEqual(["mcp.tools/call.die error interrupted"]);
});

test("a cancelled call is undelivered if the server answers, and unknown if it never does", async () => {
  const { write, printed, end, receipts } = await start();
  const cancel = (requestId: number, reason: string) => ({
    jsonrpc: "2.0",
    method: "notifications/cancelled",
    params: { requestId, reason },
  });
  write(toolCall(1, "hold"), toolCall(2, "hold"));
  await printed(/holding 2/);
  write(cancel(1, "answer"), cancel(2, "stay silent"), toolCall("2", "a"));
  expect((await end()).answers).toMatchObject([{ id: "2", error: {} }]);
  expect(summary(await receipts()).sort()).toEqual([
    "mcp.tools/call.a denied request-id-in-use",
    "mcp.tools/call.hold error interrupted",
    "mcp.tools/call.hold success undelivered",
  ]);
});

test("a cancelled call that the server finishes many seconds later gets its real result", async () => {
  const { write, printed, end, receipts } = await start();
  write(toolCall(1, "hold"));
  const [, pid] = await printed(/server (\d+) ready\nholding 1/);
  write({ jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: 1 } });
  await sleep(6000);
  process.kill(Number(pid), "SIGUSR2");
  expect((await end()).answers).toEqual([]);
  expect(await receipts()).toMatchObject([
    { status: "success", outcome: "undelivered", outputHash: hashHex({ late: true }) },
  ]);
});

test("a cancelled call that is never answered is forgotten in the end", async () => {
  const { notary, token } = await testNotary();
  const [input, output] = [new PassThrough(), new PassThrough()];
  const [, command, ...args] = SERVER;
  const ended = proxyStdio(notary, {
    command,
    args,
    input,
    output,
    stopped: new Promise(() => {}),
    onProblem() {},
  });
  const answers = createInterface({ input: output })[Symbol.asyncIterator]();
  const ask = async (...messages: unknown[]) => {
    input.write(messages.map(line).join(""));
    return JSON.parse((await answers.next()).value);
  };
  const ping = (id: number) => ({ jsonrpc: "2.0", id, method: "ping" });
  await ask(toolCall(1, "hold", { _meta: { [TOKEN_KEY]: token } }), ping(2));
  vi.useFakeTimers({ toFake: ["setTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  await ask({ jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: 1 } }, ping(3));
  vi.advanceTimersByTime(120_000);
  expect(await ask(ping(1))).toMatchObject({ error: { data: { code: "request-id-in-use" } } });
  vi.advanceTimersByTime(3_600_000);
  vi.useRealTimers();
  expect(await ask(ping(1))).toHaveProperty("result");
  input.end();
  expect(await ended).toBe(true);
});

test("a call whose client has gone is seen to its end", async () => {
  const { write, printed, child, exited, receipts } = await start();
  write(toolCall(1, "hold"));
  const [, pid] = await printed(/server (\d+) ready\nholding 1/);
  child.stdout.destroy();
  await new Promise((resolve) => child.stdin.end(resolve));
  process.kill(Number(pid), "SIGUSR2");
  await exited;
  expect(await receipts()).toMatchObject([
    { status: "success", outcome: "undelivered", outputHash: hashHex({ late: true }) },
  ]);
});

test("a call in flight when the proxy is killed has its receipt after a restart", async () => {
  const { write, printed, kill, env, receipts } = await start();
  write(toolCall(1, "hold"));
  await printed(/holding 1/);
  await kill("SIGKILL");
  await sello(["proxy", ...SERVER], { env });
  expect(summary(await receipts())).toEqual(["mcp.tools/call.hold error interrupted"]);
});

test("wrong usage is refused with its cause", async () => {
  const { dir } = await testDirectory(await servedLog());
  const cases = [
    [[], /name one server/],
    [["--port", "1", ...SERVER], /need --upstream/],
    [["--upstream", "localhost:3001"], /must be a URL/],
    [["--", join(dir, "absent")], /cannot start the server: .*absent ENOENT; .*on PATH/],
  ] as const;
  await Promise.all(
    cases.map(async ([args, message]) =>
      expect(await sello(["proxy", "--dir", dir, ...args])).toMatchObject({
        code: 2,
        stderr: expect.stringMatching(message),
      }),
    ),
  );
});
