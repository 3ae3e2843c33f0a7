// An A2A agent whose every call gets a receipt. It needs @a2a-js/sdk and express. With `sello dev` running:
//   npx tsx examples/a2a-server.ts
//   curl --oauth2-bearer "$(cat .sello/token.jwt)" -H 'A2A-Version: 1.0' http://127.0.0.1:8082/a2a --json \
//     '{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":{"message":{"messageId":"1","role":"ROLE_USER","parts":[{"text":"hello"}]}}}'
//   npx sello reconstruct
// Outside a checkout, see docs/a2a.md.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { AgentCard, Message } from "@a2a-js/sdk";
import { AgentEvent, type AgentExecutor, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { agentCardHandler, jsonRpcHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import express from "express";
import { openNotary } from "sello-receipts";
import { notarize } from "sello-receipts/a2a";
import { guardNode } from "sello-receipts/http";

const notary = await openNotary();
const app = express();
const server = app.listen(Number(process.env.PORT ?? 8082), "127.0.0.1");
await once(server, "listening");
const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

const card = AgentCard.fromJSON({
  name: "Shouter",
  description: "Says it back in capitals.",
  version: "1.0.0",
  capabilities: { streaming: true },
  supportedInterfaces: [{ url: `${url}/a2a`, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
});

const executor: AgentExecutor = {
  async execute({ userMessage, contextId }, bus) {
    const said = userMessage.parts
      .map(({ content }) => (content?.$case === "text" ? content.value : ""))
      .join("");
    const reply = {
      messageId: randomUUID(),
      contextId,
      role: "ROLE_AGENT",
      parts: [{ text: said.toUpperCase() }],
    };
    bus.publish(AgentEvent.message(Message.fromJSON(reply)));
  },
  async cancelTask() {},
};

const requestHandler = notarize(new DefaultRequestHandler(card, new InMemoryTaskStore(), executor), notary);
app.use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }));
app.use(
  "/a2a",
  guardNode(notary),
  jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }),
);
console.log(`listening on ${url}`);

for (const signal of ["SIGINT", "SIGTERM"]) {
  process.once(signal, () => {
    server.close();
    notary.close();
  });
}
