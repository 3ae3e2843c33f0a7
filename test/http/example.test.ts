import { expect, test } from "vitest";
import { runExample } from "./run-example.ts";

test("the HTTP example gives receipts with the files of sello dev", async () => {
  const { url, authorization, stopAndReconstruct } = await runExample("http-server.ts");
  const refund = (amount: number) =>
    fetch(`${url}/refunds`, {
      method: "POST",
      headers: { authorization },
      body: JSON.stringify({ order: 7, amount }),
    });
  expect(await (await refund(20)).json()).toEqual({ order: 7, refunded: 20 });
  expect((await refund(900)).status).toBe(403);
  const events = await stopAndReconstruct();
  expect(events.map(({ actionType, status }) => `${actionType} ${status}`).sort()).toEqual([
    "http.POST /refunds denied",
    "http.POST /refunds success",
  ]);
});
