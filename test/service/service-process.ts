// A service for tests to kill. It takes `VERB ID` lines, and answers each with `WHAT ID`.
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { type Call, openNotary } from "../../src/index.ts";

const token = process.env.TOKEN;
const notary = await openNotary();
const held = new Map<string, Call>();
const pay = notary.wrap("pay", async (id: string) => {
  await sleep(Math.random() * 20);
  appendFileSync(join(process.env.SELLO_DIR as string, "effects"), `${id}\n`);
  await sleep(Math.random() * 100);
  return id;
});

const verbs: Record<string, (id: string) => Promise<unknown>> = {
  pay: (id) => pay(id, { token }),
  begin: async (id) => held.set(id, await notary.begin({ token, actionType: "pay", input: id })),
  finish: async (id) => held.get(id)?.finish({ status: "success" }),
  swell: async (id) => held.get(id)?.finish({ status: "success", fields: { note: "x".repeat(8000) } }),
  flush: () => notary.flush(),
};

console.log("ready");
for await (const line of createInterface(process.stdin)) {
  const [verb, id] = line.split(" ");
  verbs[verb](id).then(
    () => console.log(`done ${line};`),
    (refusal) => console.log(`${refusal.code} ${line};`),
  );
}
