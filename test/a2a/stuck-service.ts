// A service whose A2A task and HTTP handler both act and then never end, for a test to kill.
import type { AddressInfo } from "node:net";
import { AgentCard, Task } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { jsonRpcHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import express from "express";
import { openNotary } from "../../src/index.ts";
import { notarize } from "../../src/service/a2a/index.ts";
import { notarizeNode } from "../../src/service/http/index.ts";

const notary = await openNotary();
const app = express();
const server = app.listen(0, "127.0.0.1", () => {
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const card = AgentCard.fromJSON({
    supportedInterfaces: [{ url, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
  });
  const handler = new DefaultRequestHandler(card, new InMemoryTaskStore(), {
    execute({ taskId: id, contextId }, bus) {
      bus.publish(AgentEvent.task(Task.fromJSON({ id, contextId, status: { state: "TASK_STATE_WORKING" } })));
      return new Promise(() => {});
    },
    async cancelTask() {},
  });
  app.get("/.well-known/agent-card.json", (_, res) => res.json(AgentCard.toJSON(card)));
  app.post("/pay", notarizeNode(notary), () => console.log("paid"));
  app.use(
    jsonRpcHandler({ requestHandler: notarize(handler, notary), userBuilder: UserBuilder.noAuthentication }),
  );
  console.log(`listening on ${url}`);
});
