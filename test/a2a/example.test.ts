import { SendMessageRequest } from "@a2a-js/sdk";
import { ClientFactory } from "@a2a-js/sdk/client";
import { expect, test } from "vitest";
import { runExample } from "../http/run-example.ts";

test("the A2A example gives receipts with the files of sello dev", async () => {
  const { url, authorization, stopAndReconstruct } = await runExample("a2a-server.ts");
  const client = await new ClientFactory().createFromUrl(url);
  const params = SendMessageRequest.fromJSON({
    message: { messageId: "1", role: "ROLE_USER", parts: [{ text: "hello" }] },
  });
  const reply = await client.sendMessage(params, { serviceParameters: { authorization } });
  expect(reply).toMatchObject({ parts: [{ content: { value: "HELLO" } }] });
  expect(await stopAndReconstruct()).toMatchObject([{ actionType: "a2a.SendMessage", status: "success" }]);
});
