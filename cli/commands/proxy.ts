import type { Command } from "commander";
import { printable } from "../../src/display.ts";
import { SelloError } from "../../src/error.ts";
import { defaultPaths } from "../../src/io/directory.ts";
import { listen } from "../../src/io/listen.ts";
import { isUrl } from "../../src/io/request.ts";
import { proxyHttp } from "../../src/service/mcp/proxy/http.ts";
import { proxyStdio } from "../../src/service/mcp/proxy/stdio.ts";
import type { Notary } from "../../src/service/notary.ts";
import { openNotary } from "../../src/service/open-notary.ts";
import { audiencesOf } from "../../src/service/options.ts";
import { EXIT } from "../exit.ts";
import {
  dirOption,
  examples,
  hostOption,
  integerFrom,
  pathOption,
  portOption,
  serviceOptions,
} from "../options.ts";
import { untilStopped } from "../serving.ts";

interface Options {
  upstream?: string;
  forwardToken?: boolean;
  host: string;
  port: number;
  dir?: string;
  serviceKey?: string;
  issuerPub?: string[];
  iss?: string;
  policy?: string;
  outbox?: string;
  maxHeartbeatsPerMinute?: number;
}

const HTTP_ONLY = ["host", "port", "forwardToken"];

export function define(command: Command): void {
  command
    .argument("[command...]", "a stdio server to run, after --")
    .passThroughOptions()
    .option("--upstream <url>", "a Streamable HTTP server to stand in front of")
    .option("--forward-token", "pass the Authorization header on to the upstream")
    .addOption(hostOption())
    .addOption(portOption(8788));
  for (const option of serviceOptions()) command.addOption(option);
  command
    .option("--iss <issuer>", "the iss that every token must have; needed if the keys serve several tenants")
    .addOption(pathOption("policy", "the logs to publish to"))
    .option(
      "--max-heartbeats-per-minute <n>",
      "the most that it takes on as an anchor (default: 6000)",
      integerFrom(0, 1_000_000),
    )
    .addOption(dirOption())
    .addHelpText(
      "after",
      examples(
        'SELLO_TOKEN="$(cat .sello/token.jwt)" sello proxy -- python server.py',
        "sello proxy --upstream http://127.0.0.1:3001/mcp",
      ),
    )
    .action(async (words: string[], options: Options) => {
      const { upstream, dir, serviceKey, issuerPub, iss, policy, outbox, maxHeartbeatsPerMinute } = options;
      if (words.length > 0 === (upstream !== undefined))
        throw new SelloError("usage", "name one server: either --upstream URL, or -- COMMAND");
      if (!upstream && HTTP_ONLY.some((name) => command.getOptionValueSource(name) === "cli"))
        throw new SelloError(
          "usage",
          "--host, --port and --forward-token need --upstream; a command is served on stdio",
        );
      const issuers = (issuerPub ?? defaultPaths("issuerPub", dir)).map((keys) => ({ keys, iss }));
      const notary = await openNotary({ dir, serviceKey, issuers, policy, outbox, maxHeartbeatsPerMinute });
      await (upstream === undefined ? serveStdio(notary, words) : serveHttp(notary, upstream, options));
    });
}

function onProblem(message: string): void {
  console.error(`sello proxy: ${printable(message)}`);
}

async function serveStdio(notary: Notary, [command = "", ...args]: string[]): Promise<void> {
  const streams = { input: process.stdin, output: process.stdout };
  try {
    if (await proxyStdio(notary, { command, args, ...streams, stopped: untilStopped("stdio"), onProblem }))
      return;
    onProblem("the server failed");
    process.exitCode = EXIT.unexpected;
  } finally {
    await notary.close();
  }
}

async function serveHttp(notary: Notary, upstream: string, options: Options): Promise<void> {
  let proxy: ReturnType<typeof proxyHttp> | undefined;
  try {
    const { forwardToken, iss: issuer } = options;
    // An OAuth client asks for a token whose audience is the URL that it calls.
    const resource = audiencesOf({}, notary.service).find((name) => isUrl(name) && URL.canParse(name));
    const oauth = resource && issuer && isUrl(issuer) ? { resource, issuer } : undefined;
    proxy = proxyHttp(notary, { upstream, forwardToken, oauth, onProblem });
    const listener = await listen(proxy, options);
    const url = `${listener.url}${proxy.path}`;
    const stopped = untilStopped(url);
    console.log(`receipts as ${printable(notary.service)}, listening on ${url}`);
    await stopped;
    await listener.close();
  } finally {
    // The server's answers are read until the notary has closed.
    await notary.close();
    proxy?.close();
  }
}
