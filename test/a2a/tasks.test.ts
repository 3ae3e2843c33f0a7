import { setTimeout as sleep } from "node:timers/promises";
import { StreamResponse, Task, TaskState } from "@a2a-js/sdk";
import { ServerCallContext } from "@a2a-js/sdk/server";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { eventually, latch } from "../http/serving.ts";
import { hashHex } from "../support/notaries.ts";
import { BINDINGS, collect, say, startAgent } from "./agent.ts";

const hashOf = (events: StreamResponse[]) => hashHex(events.map(StreamResponse.toJSON));
const soon = { returnImmediately: true };

describe.each(BINDINGS)("%s", (binding) => {
  test("a stream flows at once, but its final event waits for its one receipt", async () => {
    const { client, auth, state, disk, settled } = await startAgent(binding);
    const stored = latch();
    disk.ready = stored.opened;
    const events: StreamResponse[] = [];
    const done = collect(client.sendMessageStream(say("COMPLETED"), auth), events);
    await eventually(() => events.length).toBe(1);
    state.gate.open();
    await eventually(() => [disk.waiting, events.length]).toEqual([1, 2]);
    await sleep(30);
    expect(events).toHaveLength(2);
    stored.open();
    expect(await done).toHaveLength(3);
    expect(await settled()).toMatchObject([
      { actionType: "a2a.SendStreamingMessage", status: "success", outputHash: hashOf(events) },
    ]);
  });

  test.each([
    ["COMPLETED", "success"],
    ["throw", "error"],
  ])(
    "a task that goes on (%s) gets one receipt for its outcome, though nobody asks",
    async (text, status) => {
      const { client, auth, state, settled, notary } = await startAgent(binding);
      const { id } = (await client.sendMessage(say(text, soon), auth)) as Task;
      expect(notary.status().running).toBe(1);
      state.gate.open();
      await settled();
      const task = await client.getTask({ id, tenant: "" }, auth);
      expect(await settled()).toMatchObject([
        {
          actionType: "a2a.SendMessage",
          status: "success",
          fields: { "a2a.task": id, "a2a.state": "TASK_STATE_WORKING" },
        },
        {
          actionType: "a2a.TaskOutcome",
          status,
          inputHash: hashHex({ method: "TaskOutcome", params: { id } }),
          outputHash: hashHex(Task.toJSON(task)),
        },
        { actionType: "a2a.GetTask", status: "success" },
      ]);
    },
  );

  test("subscribers and further messages add no second outcome", async () => {
    const { client, auth, state, settled } = await startAgent(binding);
    const { id } = (await client.sendMessage(say("COMPLETED", soon), auth)) as Task;
    await client.sendMessage(say("COMPLETED", { ...soon, taskId: id }), auth);
    const events: StreamResponse[] = [];
    const done = collect(client.resubscribeTask({ id, tenant: "" }, auth), events);
    await eventually(() => events.length).toBe(1);
    state.gate.open();
    await done;
    expect((await settled()).sort((a, b) => a.actionType.localeCompare(b.actionType))).toMatchObject([
      { actionType: "a2a.SendMessage" },
      { actionType: "a2a.SendMessage" },
      { actionType: "a2a.SubscribeToTask", outputHash: hashOf(events) },
      { actionType: "a2a.TaskOutcome" },
    ]);
  });

  test("a continued task that still reads input-required is followed to its real end", async () => {
    const { client, auth, state, settled } = await startAgent(binding);
    state.gate.open();
    const { id } = (await client.sendMessage(say("INPUT_REQUIRED"), auth)) as Task;
    state.gate = latch();
    const answer = (await client.sendMessage(say("FAILED", { ...soon, taskId: id }), auth)) as Task;
    expect(answer.status?.state).toBe(TaskState.TASK_STATE_INPUT_REQUIRED);
    await sleep(80);
    state.gate.open();
    expect(await settled()).toMatchObject([{}, {}, { actionType: "a2a.TaskOutcome", status: "error" }]);
  });

  test("a client that leaves a stream gets an undelivered receipt, and the task's outcome another", async () => {
    const { client, auth, state, disk, settled } = await startAgent(binding);
    const leave = new AbortController();
    const { value } = await client.sendMessageStream(say("FAILED"), { ...auth, signal: leave.signal }).next();
    leave.abort();
    await eventually(() => disk.waiting).toBe(1);
    state.gate.open();
    expect(await settled()).toMatchObject([
      { status: "success", outcome: "undelivered", outputHash: hashOf([value as StreamResponse]) },
      { actionType: "a2a.TaskOutcome", status: "error", fields: { agent: "test" } },
    ]);
  });

  test("a client that leaves a blocking call gets a receipt for how it ended", async () => {
    const { client, auth, state, settled, oneHungUp } = await startAgent(binding);
    const leave = new AbortController();
    const sent = client.sendMessage(say("COMPLETED"), { ...auth, signal: leave.signal }).catch(() => {});
    await eventually(() => state.ran).toBe(1);
    leave.abort();
    await Promise.all([sent, oneHungUp()]);
    state.gate.open();
    expect(await settled()).toMatchObject([{ status: "success", outcome: "undelivered" }]);
  });
});

test("a token that expires in mid-stream still gets the task's outcome, in its one receipt", async () => {
  const { client, as, issue, state, settled, oneHungUp } = await startAgent("JSONRPC");
  const leave = new AbortController();
  await client
    .sendMessageStream(say("FAILED"), { ...as(issue({ lifetimeSeconds: 60 })), signal: leave.signal })
    .next();
  const now = Date.now;
  const clock = vi.spyOn(Date, "now").mockImplementation(() => now() + 61_000);
  onTestFinished(() => clock.mockRestore());
  leave.abort();
  await oneHungUp();
  await sleep(20);
  clock.mockRestore();
  state.gate.open();
  expect(await settled()).toMatchObject([
    { status: "error", outcome: "undelivered", fields: { "a2a.state": "TASK_STATE_FAILED" } },
  ]);
});

test("a binding that stops reading a stream is a hang-up too", async () => {
  const { requestHandler, token, state, settled } = await startAgent("JSONRPC");
  const context = new ServerCallContext({ state: new Map([["headers", { authorization: token }]]) });
  for await (const _ of requestHandler.sendMessageStream(say("COMPLETED"), context)) break;
  state.gate.open();
  expect(await settled()).toMatchObject([
    { outcome: "undelivered" },
    { actionType: "a2a.TaskOutcome", status: "success" },
  ]);
});
