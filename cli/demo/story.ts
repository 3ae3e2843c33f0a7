import { join } from "node:path";
import { logApp } from "../../log-server/app.ts";
import { httpLog } from "../../src/client/http-log.ts";
import type { LogApi, Placement, Refusal } from "../../src/client/log-api.ts";
import { type SigningKey, signingKey } from "../../src/crypto/signing-key.ts";
import { readSigningKey } from "../../src/identity/key-file.ts";
import { revokeInRegistry } from "../../src/identity/registry-edit.ts";
import { ownerKeyClaim, parseToken, tokenReference } from "../../src/identity/token.ts";
import { readTokenFile } from "../../src/identity/token-file.ts";
import { PATHS } from "../../src/io/directory.ts";
import { listen } from "../../src/io/listen.ts";
import { reconstruct } from "../../src/owner/owner.ts";
import { hashAction } from "../../src/receipt/action-hash.ts";
import { encodeBody } from "../../src/receipt/body.ts";
import { createSealer } from "../../src/receipt/seal.ts";
import { type DevNetwork, startDevNetwork } from "../dev/network.ts";
import { timelineLines } from "../timeline.ts";
import { doctoredTrace } from "./doctored-trace.ts";
import { heading, insist, say } from "./narrate.ts";
import {
  calendarTools,
  type DemoService,
  paymentTools,
  registerServices,
  type ServiceKey,
  startService,
} from "./services.ts";
import { type AgentTracer, startTracer } from "./tracer.ts";

const DAY_MS = 24 * 60 * 60 * 1000;

export interface Stage {
  dir: string;
  network: DevNetwork;
  token: string;
  payments: DemoService;
  calendar: DemoService;
  tracer: AgentTracer;
}

/** Plays the demo in a folder, and throws if any scene does not end as it says. */
export async function playDemo(dir: string): Promise<void> {
  const [paymentsKey, calendarKey] = await registerServices(dir, ["payments", "calendar"]);
  const tracer = startTracer();
  const network = await startDevNetwork(dir, { port: 0 });
  const services: DemoService[] = [];
  try {
    const token = await readTokenFile(join(dir, PATHS.tokenFile.name));
    const payments = await startService(dir, paymentsKey as ServiceKey, paymentTools, token, tracer);
    services.push(payments);
    const calendar = await startService(dir, calendarKey as ServiceKey, calendarTools, token, tracer);
    services.push(calendar);
    console.log("Running a log, three witnesses (quorum two), two MCP servers and an agent's MCP client.");
    for (const scene of [honestCalls, doctoredTrace, forgery, stolenKey, withholdingLog])
      await scene({ dir, network, token, payments, calendar, tracer });
  } finally {
    await Promise.all(services.map((service) => service.stop()));
    await network.stop();
  }
}

async function honestCalls({ dir, token, payments, calendar }: Stage): Promise<void> {
  heading("1. The agent calls two services: successes, an error and a denial.");
  const calls = [
    [calendar, "book", { title: "Review" }],
    [payments, "refund", { order: 7, euros: 40 }],
    [payments, "refund", { order: 99, euros: 40 }],
    [payments, "refund", { order: 7, euros: 9000 }],
  ] as const;
  for (const [service, tool, args] of calls)
    say(`${tool} ${JSON.stringify(args)}: ${await service.call(tool, args)}`);

  heading("2. Its owner asks the log, and not the agent, what happened.");
  const report = await reconstruct({ dir, tokens: [token] });
  for (const line of timelineLines(report)) say(line);
  insist(
    report.verdict === "verified" && report.logs[0]?.completeness === "proven",
    "the trail is proven complete",
  );
  insist(
    report.events.map(({ status }) => status).join() === "success,success,error,denied",
    "each call has its receipt",
  );
}

async function forgery(stage: Stage): Promise<void> {
  heading("4. The agent forges a receipt in the name of the payments service.");
  const result = await plant(stage, stage.payments.service, signingKey(stage.payments.key.kid), Date.now());
  insist("code" in result && result.code === "signature-invalid", "the log refuses a forgery");
  say(`The log refuses it: ${result.message} [${result.code}]`);
}

async function stolenKey(stage: Stage): Promise<void> {
  const { dir, token, calendar } = stage;
  heading(
    "5. A thief with the calendar's key logs a receipt dated yesterday. The key is revoked as of the theft.",
  );
  // Revocations are in whole seconds, so the theft waits for one that is after the honest calls.
  const theft = Math.ceil((Date.now() + 1) / 1000) * 1000;
  while (Date.now() < theft) await new Promise((resolve) => setTimeout(resolve, theft - Date.now()));
  await plant(stage, calendar.service, calendar.key, theft - DAY_MS);
  const root = await readSigningKey(join(dir, PATHS.rootKey.name), "root");
  await revokeInRegistry(join(dir, PATHS.registry.name), root, calendar.key.kid, theft);

  const { rejected, events } = await reconstruct({ dir, tokens: [token] });
  insist(rejected[0]?.code === "key-revoked" && events.length === 4, "only the thief's receipt is rejected");
  say(`The owner rejects it: ${rejected[0].message} [${rejected[0].code}]`);
  say(`The ${events.length} honest receipts, the calendar's earlier one among them, still count.`);
}

async function withholdingLog({ dir, network, token }: Stage): Promise<void> {
  heading("6. The log hides the refund, and gives valid proofs for all the rest.");
  const honest = await reconstruct({ dir, tokens: [token] });
  const refund = honest.events[1]?.receipts[0]?.index;
  const log = httpLog(network);
  const liar: LogApi = {
    ...log,
    async lookup(query) {
      const page = await log.lookup(query);
      const shown = ({ index }: { index: number }): boolean => index !== refund;
      return { ...page, records: page.records.filter(shown), entries: page.entries.filter(shown) };
    },
  };
  const listener = await listen(logApp({ url: network.url, api: liar }));
  const connect = (): LogApi => httpLog({ endpoint: `${listener.url}/api` });
  // The owner's store already holds the refund, and with it the log would not even be asked.
  const report = await reconstruct({ dir, tokens: [token], connect, ownerStore: false }).finally(
    listener.close,
  );
  const caught = report.findings.find(({ code }) => code === "receipt-withheld");
  insist(caught !== undefined, "the owner catches the log");
  say(`The owner catches it: ${caught.message} [${caught.code}]`);
}

/** Sends the log a receipt for an action that never happened. */
async function plant(
  { network, token }: Stage,
  service: string,
  key: SigningKey,
  timestamp: number,
): Promise<Placement | Refusal> {
  const reference = tokenReference(token);
  const ownerKey = ownerKeyClaim(parseToken(token).claims);
  const seal = createSealer({ service, key, tokenReference: reference, ownerKey, logUrl: network.url });
  const action = {
    actionType: "mcp.tools/call.approve",
    inputHash: hashAction({}),
    outputHash: hashAction("approved"),
  };
  const { results } = await httpLog(network).append([
    await seal(encodeBody({ ...action, status: "success", timestamp }, reference)),
  ]);
  return results[0] as Placement | Refusal;
}
