import * as a2a from "@a2a-js/sdk";
import { TaskNotFoundError } from "@a2a-js/sdk/errors";
import { describe, expect, test } from "vitest";
import { Denied } from "../../src/index.ts";
import { hashHex } from "../support/notaries.ts";
import { BINDINGS, collect, say, startAgent } from "./agent.ts";

const TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

describe.each(BINDINGS)("%s", (binding) => {
  test("a message's receipt has hashes of the JSON that the client sent and got", async () => {
    const { client, auth, receipts } = await startAgent(binding);
    const params = say("reply");
    await client.sendMessage(params, {
      serviceParameters: { ...auth.serviceParameters, traceparent: TRACEPARENT },
    });
    const message = { messageId: params.message?.messageId, role: "ROLE_USER", parts: [{ text: "reply" }] };
    const parts = [{ raw: "AAEC" }, { data: { a: [null], b: 1 } }];
    expect(await receipts()).toMatchObject([
      {
        actionType: "a2a.SendMessage",
        status: "success",
        inputHash: hashHex({ method: "SendMessage", params: { message, configuration: {} } }),
        outputHash: hashHex({ message: { messageId: "r", role: "ROLE_AGENT", parts } }),
        fields: { agent: "test", "sello.traceparent": TRACEPARENT },
      },
    ]);
  });

  test("every other method gets a receipt that the client can recompute", async () => {
    const { client, auth, state, receipts } = await startAgent(binding);
    state.gate.open();
    const { id } = (await client.sendMessage(say("INPUT_REQUIRED"), auth)) as a2a.Task;
    const config = { taskId: id, id: "c" };
    const calls = [
      ["GetTask", "getTask", { id, historyLength: 1 }, a2a.GetTaskRequest, a2a.Task],
      ["ListTasks", "listTasks", { pageSize: 5 }, a2a.ListTasksRequest, a2a.ListTasksResponse],
      [
        "CreateTaskPushNotificationConfig",
        "createTaskPushNotificationConfig",
        { ...config, url: "https://agent.example/" },
        a2a.TaskPushNotificationConfig,
        a2a.TaskPushNotificationConfig,
      ],
      [
        "GetTaskPushNotificationConfig",
        "getTaskPushNotificationConfig",
        config,
        a2a.GetTaskPushNotificationConfigRequest,
        a2a.TaskPushNotificationConfig,
      ],
      [
        "ListTaskPushNotificationConfigs",
        "listTaskPushNotificationConfig",
        { taskId: id },
        a2a.ListTaskPushNotificationConfigsRequest,
        a2a.ListTaskPushNotificationConfigsResponse,
      ],
      [
        "DeleteTaskPushNotificationConfig",
        "deleteTaskPushNotificationConfig",
        config,
        a2a.DeleteTaskPushNotificationConfigRequest,
        { toJSON: () => null },
      ],
      ["CancelTask", "cancelTask", { id, metadata: {} }, a2a.CancelTaskRequest, a2a.Task],
    ] as const;
    const expected = [];
    for (const [method, name, params, request, response] of calls) {
      const result = await client[name](request.fromJSON(params) as never, auth);
      const hashes = {
        inputHash: hashHex({ method, params }),
        outputHash: hashHex(response.toJSON(result as never)),
      };
      expected.push({ actionType: `a2a.${method}`, status: "success", ...hashes });
    }
    const outputHash = hashHex(a2a.AgentCard.toJSON(await client.getAgentCard(auth)));
    expected.push({ actionType: "a2a.GetExtendedAgentCard", outputHash });
    expect((await receipts()).slice(1)).toMatchObject(expected);
  });

  test("a task's end decides the status, and the SDK's errors reach the client unchanged", async () => {
    const { client, auth, state, settled } = await startAgent(binding);
    state.gate.open();
    for (const text of ["COMPLETED", "FAILED", "REJECTED", "throw"])
      await client.sendMessage(say(text), auth);
    const error = await client.getTask({ id: "none", tenant: "" }, auth).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(TaskNotFoundError);
    await expect(collect(client.resubscribeTask({ id: "none", tenant: "" }, auth))).rejects.toThrow(
      error.message,
    );
    expect(await settled()).toMatchObject([
      { status: "success", fields: { "a2a.state": "TASK_STATE_COMPLETED" } },
      { status: "error" },
      { status: "denied", fields: { "sello.reason": "task-rejected" } },
      { status: "error" },
      { status: "error", outputHash: hashHex({ error: { message: error.message } }) },
      { status: "error", outputHash: hashHex([{ error: { message: error.message } }]) },
    ]);
  });

  test("without the guard, a refused token is an A2A error, and an authentic one gets its denial", async () => {
    const { client, as, issue, state, receipts } = await startAgent(binding, { guarded: false });
    await expect(client.sendMessage(say("reply"))).rejects.toThrow("needs a bearer token");
    const expired = as(issue({ lifetimeSeconds: -1 }));
    await expect(client.sendMessage(say("reply"), expired)).rejects.toMatchObject(
      binding === "JSONRPC" ? { data: [{ reason: "TOKEN_EXPIRED" }] } : { statusCode: 401 },
    );
    await expect(collect(client.sendMessageStream(say("reply"), expired))).rejects.toThrow("expired");
    expect(state.ran).toBe(0);
    expect(await receipts()).toMatchObject([
      { actionType: "a2a.SendMessage", status: "denied" },
      { actionType: "a2a.SendStreamingMessage", status: "denied" },
    ]);
  });

  test("a rule that gives undefined for a missing claim denies", async () => {
    const { client, auth, state } = await startAgent(binding, {
      authorize: ({ claims }) => (claims.scope as string)?.includes("send"),
    });
    await expect(client.sendMessage(say("reply"), auth)).rejects.toThrow("did not return true");
    expect(state.ran).toBe(0);
  });

  test("the author's policy denies a call before the executor runs", async () => {
    const { client, auth, state, receipts } = await startAgent(binding, {
      authorize({ method, fields }) {
        fields.rule = 4;
        if (method === "SendMessage") throw new Denied("not today", "closed");
        return false;
      },
    });
    await expect(client.sendMessage(say("reply"), auth)).rejects.toThrow("not today");
    await expect(collect(client.sendMessageStream(say("reply"), auth))).rejects.toThrow("denies");
    expect(state.ran).toBe(0);
    expect(await receipts()).toMatchObject([
      { status: "denied", fields: { rule: 4, "sello.reason": "closed" } },
      { status: "denied", fields: { "sello.reason": "policy-denied" } },
    ]);
  });

  test("if the receipt cannot be stored, the client gets an error in place of the result", async () => {
    const { client, auth, disk, state } = await startAgent(binding);
    disk.broken = true;
    state.gate.open();
    await expect(client.sendMessage(say("reply"), auth)).rejects.toThrow("not yet stored");
    const events: a2a.StreamResponse[] = [];
    await expect(collect(client.sendMessageStream(say("COMPLETED"), auth), events)).rejects.toThrow(
      "not yet stored",
    );
    expect(events.map(({ payload }) => payload?.$case)).toEqual(["task", "artifactUpdate"]);
  });
});
