import { join } from "node:path";
import { ClientFactory } from "@a2a-js/sdk/client";
import { test } from "vitest";
import { eventually } from "../http/serving.ts";
import { servedLog } from "../support/logs.ts";
import { testNotary } from "../support/notaries.ts";
import { startProgram } from "../support/processes.ts";
import { say } from "./agent.ts";

test("a service that is killed leaves receipts for its running task and its running request", async () => {
  const { dir, token, open, report } = await testNotary({ log: await servedLog() });
  const service = startProgram(join(import.meta.dirname, "stuck-service.ts"), [], {
    env: { SELLO_DIR: dir },
  });
  const [, url] = await service.printed(/listening on (\S+)\n/);
  const headers = { authorization: `Bearer ${token}` };
  const client = await new ClientFactory().createFromUrl(url as string);
  await client.sendMessage(say("go", { returnImmediately: true }), { serviceParameters: headers });
  const paying = fetch(`${url}/pay`, { method: "POST", headers }).catch(() => {});
  await service.printed(/paid/);
  await Promise.all([service.kill(), paying]);

  await (await open()).flush(30_000);
  const summary = async () =>
    (await report()).events.map((e) => `${e.actionType} ${e.outcome ?? e.status} ${e.count}`).sort();
  await eventually(summary).toEqual([
    "a2a.SendMessage success 1",
    "a2a.TaskOutcome interrupted 1",
    "http.POST /pay interrupted 1",
  ]);
});
