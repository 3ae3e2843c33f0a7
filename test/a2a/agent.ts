import { randomUUID } from "node:crypto";
import {
  AgentCard,
  Message,
  SendMessageRequest,
  Task,
  TaskArtifactUpdateEvent,
  TaskStatusUpdateEvent,
} from "@a2a-js/sdk";
import { ClientFactory } from "@a2a-js/sdk/client";
import {
  AgentEvent,
  type AgentExecutor,
  DefaultRequestHandler,
  InMemoryPushNotificationStore,
  InMemoryTaskStore,
} from "@a2a-js/sdk/server";
import { jsonRpcHandler, restHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import express from "express";
import { onTestFinished, vi } from "vitest";
import { type A2aOptions, callOf, notarize } from "../../src/service/a2a/index.ts";
import { guardNode } from "../../src/service/http/index.ts";
import { eventually, latch, listen, withDisk } from "../http/serving.ts";
import { testNotary } from "../support/notaries.ts";

export const BINDINGS = ["JSONRPC", "HTTP+JSON"] as const;

/** The text is `reply`, `throw`, or the state in which the task is to end once the gate opens. */
export const say = (text: string, { taskId = "", returnImmediately = false } = {}) =>
  SendMessageRequest.fromJSON({
    message: { messageId: randomUUID(), taskId, role: "ROLE_USER", parts: [{ text }] },
    configuration: { returnImmediately },
  });

const status = (state: string) => ({ state: `TASK_STATE_${state}` });

function executor(state: { ran: number; gate: ReturnType<typeof latch> }): AgentExecutor {
  return {
    async execute({ userMessage, taskId, contextId, task, context }, bus) {
      state.ran++;
      callOf(context).fields.agent = "test";
      const text = userMessage.parts[0]?.content?.value;
      if (text === "reply") {
        const parts = [{ raw: "AAEC" }, { data: { b: 1, a: [null] } }];
        return bus.publish(
          AgentEvent.message(Message.fromJSON({ messageId: "r", role: "ROLE_AGENT", parts })),
        );
      }
      bus.publish(
        AgentEvent.task(task ?? Task.fromJSON({ id: taskId, contextId, status: status("WORKING") })),
      );
      await state.gate.opened;
      if (text === "throw") throw new Error("broke");
      const artifact = { artifactId: "a", parts: [{ text: "result" }] };
      bus.publish(
        AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON({ taskId, contextId, artifact })),
      );
      bus.publish(
        AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status: status(text) })),
      );
    },
    async cancelTask(taskId, bus) {
      bus.publish(
        AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ taskId, status: status("CANCELED") })),
      );
    },
  };
}

/** A notarized agent on real sockets, and the SDK's client for it. */
export async function startAgent(
  protocolBinding: (typeof BINDINGS)[number],
  { guarded = true, ...options }: A2aOptions & { guarded?: boolean } = {},
) {
  // The SDK prints every error that it passes on.
  const printing = vi.spyOn(console, "error").mockImplementation(() => {});
  onTestFinished(() => printing.mockRestore());
  const service = await testNotary();
  const { disk, slowed } = withDisk(service.notary);
  const state = { ran: 0, gate: latch() };
  const app = express();
  const server = await listen(app);
  const card = AgentCard.fromJSON({
    name: "test",
    capabilities: { streaming: true, pushNotifications: true, extendedAgentCard: true },
    supportedInterfaces: [{ url: server.url, protocolBinding, protocolVersion: "1.0" }],
  });
  const inner = new DefaultRequestHandler(
    card,
    new InMemoryTaskStore(),
    executor(state),
    undefined,
    new InMemoryPushNotificationStore(),
    { send: async () => {} },
    card,
  );
  const requestHandler = notarize(inner, slowed, options);
  const binding = protocolBinding === "JSONRPC" ? jsonRpcHandler : restHandler;
  if (guarded) app.use(guardNode(slowed));
  app.use(binding({ requestHandler, userBuilder: UserBuilder.noAuthentication }));

  const as = (token: string) => ({ serviceParameters: { authorization: `Bearer ${token}` } });
  return {
    ...service,
    ...server,
    disk,
    state,
    requestHandler,
    client: await new ClientFactory().createFromAgentCard(card),
    as,
    auth: as(service.token),
    /** The receipts, once nothing is running. */
    async settled() {
      await eventually(() => service.notary.status().running).toBe(0);
      return service.receipts();
    },
  };
}

export async function collect<T>(events: AsyncIterable<T>, into: T[] = []) {
  for await (const event of events) into.push(event);
  return into;
}
