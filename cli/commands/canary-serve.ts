import { once } from "node:events";
import { type Command, Option } from "commander";
import { type Canary, serveCanary } from "../../src/canary/open-canary.ts";
import { PROBE_PATH } from "../../src/canary/probes.ts";
import { SETTINGS, type Settings } from "../../src/canary/settings.ts";
import { printable } from "../../src/display.ts";
import { expected, SelloError } from "../../src/error.ts";
import { openNotary } from "../../src/service/open-notary.ts";
import {
  dirOption,
  examples,
  flagOf,
  hostOption,
  integerFrom,
  pathOption,
  portOption,
  serviceOptions,
} from "../options.ts";
import { untilStopped } from "../serving.ts";
import { addVariables } from "../variables.ts";
import { loadMcp } from "./canary-mcp.ts";

interface Options extends Settings {
  mcp?: boolean;
  stdio?: boolean;
  withoutReceipts?: boolean;
  host: string;
  port: number;
  url?: string;
  canaryStore?: string;
  dir?: string;
  serviceKey?: string;
  issuerPub?: string[];
  policy?: string;
  outbox?: string;
}

export function define(command: Command): void {
  command
    .option("--mcp", "also offer the two tools over MCP, at /mcp")
    // A host starts one such process for each of its sessions, and they cannot share a port.
    .addOption(new Option("--stdio", "also offer them on stdio; implies --port 0").implies({ port: 0 }))
    .option("--without-receipts", "ask for no token, and write no receipt")
    .addOption(hostOption())
    .addOption(portOption(8789))
    .option("--url <url>", "where agents reach it, if not at --host and --port");
  for (const [name, { fallback, min, max, meaning }] of Object.entries(SETTINGS)) {
    command.option(`${flagOf(name)} <n>`, meaning, integerFrom(min, max), fallback);
  }
  for (const option of serviceOptions()) command.addOption(option);
  command
    .addOption(pathOption("canaryStore", "the folder of its secret and sessions"))
    .addOption(pathOption("policy", "the logs to publish to"))
    .addOption(dirOption())
    .addHelpText("after", examples("sello canary serve --mcp", "sello canary serve --without-receipts"))
    .action(serve);
  addVariables(command, "SELLO_CANARY");
}

async function serve(options: Options): Promise<void> {
  const { mcp, stdio, withoutReceipts, canaryStore, serviceKey, issuerPub, policy, outbox, ...rest } =
    options;
  let canary: Canary | undefined;
  const tools = mcp || stdio ? await loadMcp(() => canary as Canary) : undefined;
  const issuers = issuerPub?.map((keys) => ({ keys }));
  const notary = withoutReceipts
    ? undefined
    : await openNotary({ dir: rest.dir, serviceKey, issuers, policy, outbox }).catch(suggestNoReceipts);
  try {
    canary = await serveCanary(
      { ...rest, notary, store: canaryStore },
      { mcp: mcp ? tools?.fetch : undefined },
    );
    const stops: Promise<unknown>[] = [untilStopped(canary.url)];
    if (stdio) {
      stops.push(once(process.stdin, "end"));
      tools?.serveStdio();
    }
    // Over stdio, MCP owns standard output.
    (stdio ? console.error : console.log)(greeting(canary, options));
    await Promise.race(stops);
  } finally {
    await tools?.close();
    await canary?.close();
    await notary?.close();
  }
}

function suggestNoReceipts(thrown: unknown): never {
  const { code, message } = expected(thrown);
  if (code !== "file-missing") throw thrown;
  throw new SelloError(code, `${message} (or add --without-receipts)`);
}

function greeting({ url, port, notary }: Canary, options: Options): string {
  const receipts = notary ? `with receipts as ${printable(notary.service)}` : "without receipts";
  return [
    `canary ${receipts}, listening on ${options.url ? `port ${port} as ` : ""}${url}`,
    `  issue   POST ${url}${PROBE_PATH}`,
    `  verify  GET  ${url}${PROBE_PATH}/SESSION/verify?sentinel=SENTINEL`,
    ...(options.mcp ? [`  MCP     ${url}/mcp`] : []),
  ].join("\n");
}
