import { CreateTaskResultSchema } from "@modelcontextprotocol/sdk/types.js";
import { Server } from "@modelcontextprotocol/server";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { listen } from "../../src/io/listen.ts";
import { callHashes, notarize, RECEIPT_KEY } from "../../src/service/mcp/index.ts";
import { testNotary } from "../support/notaries.ts";
import { startProxy } from "./proxies.ts";
import {
  bearer,
  connectClient,
  type Either,
  INFO,
  listenerFor,
  messagesOf,
  PATIENT,
  post,
  SETUPS,
  serve,
  shop,
  shopState,
  summary,
  text,
  toolCall,
} from "./servers.ts";

const HANDLE = "mcp.tools/call.job success";

describe.each([
  { ...SETUPS[0], via: "notarize" },
  { ...SETUPS[2], via: "notarize" },
  { ...SETUPS[0], via: "the proxy" },
  { ...SETUPS[2], via: "the proxy" },
])("$name through $via", (setup) => {
  async function startJob(fail: boolean) {
    const made = await testNotary();
    const state = shopState();
    const direct = setup.via === "notarize";
    const served = await serve(
      listenerFor(setup, () => (direct ? notarize(shop(1, state), made.notary) : shop(1, state))),
    );
    const { url } = direct ? served : await startProxy(made.notary, served.url);
    const connected = await connectClient(setup, url, made.token);
    const request = { method: "tools/call", params: { name: "job", arguments: { fail } } };
    const { task } = await connected.client.request(request, CreateTaskResultSchema, { task: {} });
    const about = async (method: string, token = made.token) => {
      const question = { jsonrpc: "2.0", id: "q", method, params: { taskId: task.taskId } };
      return (await messagesOf(connected.post(question, { headers: bearer(token) })))[0];
    };
    const settled = () => expect.poll(() => made.notary.status().running, PATIENT).toBe(0);
    return { ...made, ...state, request, task, about, settled };
  }

  test("a task that fails later gets a second receipt, though the client never asks", async () => {
    const { release, settled, task, receipts } = await startJob(true);
    release.open();
    await settled();
    const rows = await receipts();
    expect(summary(rows)).toEqual([HANDLE, "mcp.tasks/result.job error"]);
    expect(rows.map(({ fields }) => fields["mcp.task-id"])).toEqual([task.taskId, task.taskId]);
  });

  test("the outcome has one receipt, under the token that started it, however often it is fetched", async () => {
    const { release, about, request, token, issue, receipts } = await startJob(false);
    const other = issue();
    expect(await about("tasks/get")).toMatchObject({ result: { status: "working" } });
    expect(await about("tasks/get", "nonsense")).not.toHaveProperty("result");
    release.open();
    const answer = await about("tasks/result", other);
    expect(answer.result._meta[RECEIPT_KEY]).toMatchObject({ seq: 2 });
    await about("tasks/result");
    expect(await receipts([token])).toMatchObject([
      {},
      { status: "success", ...callHashes(request, answer) },
    ]);
    expect(await receipts([other])).toEqual([]);
  });

  test("cancelling a task is an action, and the task's outcome is an error", async () => {
    const { about, settled, receipts } = await startJob(false);
    await about("tasks/cancel");
    await settled();
    expect(summary(await receipts()).sort()).toEqual([
      "mcp.tasks/cancel success",
      "mcp.tasks/result.job error",
      HANDLE,
    ]);
  });

  test("a task that the server forgets has an unknown outcome", async () => {
    const { taskStore, settled, receipts } = await startJob(false);
    taskStore.cleanup();
    await settled();
    expect(summary(await receipts())).toEqual([HANDLE, "mcp.tasks/result.job error interrupted"]);
  });
});

test("a task of revision 2026-07-28 has its outcome read from tasks/get", async ({ onTestFinished }) => {
  const { notary, token, receipts } = await testNotary();
  const upstream = await listen({
    async fetch(request) {
      const { id, method }: Either = await request.json();
      const task =
        method === "tasks/get"
          ? { status: "completed", result: text("ended") }
          : { resultType: "task", status: "working" };
      return Response.json({ jsonrpc: "2.0", id, result: { taskId: "t", ...task } });
    },
  });
  onTestFinished(upstream.close);
  const { url } = await startProxy(notary, upstream.url);
  await post(url, toolCall(1, "job"), { headers: bearer(token) });
  const outcome = { status: "success", ...callHashes(toolCall(1, "job"), { result: text("ended") }) };
  await expect.poll(() => receipts(), PATIENT).toMatchObject([{}, outcome]);
});

test("a 2.x server's own task handlers are asked for the outcome, after its transport has closed", async () => {
  const { notary, token, receipts } = await testNotary();
  const { url } = await serve(
    listenerFor(SETUPS[5], () => {
      const server: Either = notarize(new Server(INFO, { capabilities: { tools: {} } }), notary);
      server.setRequestHandler("tools/call", () => ({
        resultType: "task",
        taskId: "t",
        status: "working",
        content: [],
      }));
      server.setRequestHandler("tasks/get", { params: z.object({ taskId: z.string() }) }, () => ({
        status: "failed",
        error: { code: 1, message: "broke" },
      }));
      return server;
    }),
  );
  // This client has no extension for tasks, and rejects the handle.
  await (await connectClient(SETUPS[5], url, token)).callTool({ name: "job" }).catch(() => {});
  await expect
    .poll(async () => summary(await receipts()), PATIENT)
    .toEqual([HANDLE, "mcp.tasks/result.job error"]);
});
