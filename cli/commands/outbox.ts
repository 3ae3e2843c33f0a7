import { existsSync } from "node:fs";
import { join } from "node:path";
import { Argument, type Command } from "commander";
import { counted, printable, printableJson } from "../../src/display.ts";
import { SelloError } from "../../src/error.ts";
import { defaultPath } from "../../src/io/directory.ts";
import { anchorFolder } from "../../src/service/anchor/folder.ts";
import { publishingPolicy } from "../../src/service/options.ts";
import {
  claimOutbox,
  inspectOutbox,
  type OutboxReport,
  retryRefused,
} from "../../src/service/outbox/folder.ts";
import { openOutbox } from "../../src/service/outbox/outbox.ts";
import { createReporter } from "../../src/service/report.ts";
import { EXIT } from "../exit.ts";
import { dirOption, examples, integerFrom, pathOption, policyOption } from "../options.ts";

const ACTIONS = ["show", "publish", "retry"] as const;

interface Options {
  dir?: string;
  outbox?: string;
  policy?: string;
  timeout: number;
  json?: boolean;
}

export function define(command: Command): void {
  command
    .addArgument(
      new Argument("[action]", "publish sends what stopped services left; retry adds what a log refused")
        .choices(ACTIONS)
        .default("show"),
    )
    .option("--timeout <seconds>", "how long to keep trying a log", integerFrom(1, 86_400), 30)
    .option("--json", "print the outbox's state as JSON")
    .addOption(pathOption("outbox", "the folder in which receipts wait"))
    .addOption(policyOption())
    .addOption(dirOption())
    .addHelpText("after", examples("sello outbox", "sello outbox publish --timeout 60", "sello outbox retry"))
    .action(async (action: (typeof ACTIONS)[number], options: Options) => {
      const folder = options.outbox ?? defaultPath("outbox", options.dir);
      if (!existsSync(join(folder, "FORMAT")))
        throw new SelloError(
          "file-missing",
          `there is no outbox at ${folder}; name the service's with --outbox`,
        );
      await claimOutbox(folder);
      if (action !== "show") await publish(folder, action === "retry", options);
      const anchored = await countAnchored(folder);
      const report = { ...(await inspectOutbox(folder)), ...(anchored > 0 && { anchored }) };
      console.log(options.json ? printableJson(report) : describe(report).map(printable).join("\n"));
      if (report.refused.length + report.damaged.length > 0) process.exitCode = EXIT.foundSomething;
      else if (action !== "show" && report.logs.some(({ depth }) => depth > 0))
        process.exitCode = EXIT.cannotCheck;
    });
}

async function publish(folder: string, retry: boolean, options: Options): Promise<void> {
  const policy = await publishingPolicy(options);
  if (retry) await retryRefused(folder);
  const deadline = performance.now() + options.timeout * 1000;
  const outbox = await openOutbox({ folder, policy, lingerMs: 0, onError: createReporter() });
  await outbox.flush(deadline - performance.now());
  await outbox.stop();
  await outbox.close();
}

async function countAnchored(folder: string): Promise<number> {
  const listings = [...(await anchorFolder(folder).list()).values()];
  return listings.filter(({ isKept, until }) => isKept && until * 1000 > Date.now()).length;
}

function describe({
  notaries,
  logs,
  refused,
  damaged,
  anchored,
}: OutboxReport & { anchored?: number }): string[] {
  const lines = [
    ...logs.flatMap(({ url, depth, oldestAgeMs, running }) => [
      depth > 0 &&
        `waiting  ${counted(depth, "receipt")} for ${url}, the oldest for ${counted(Math.round(oldestAgeMs / 1000), "second")}`,
      running > 0 && `running  ${counted(running, "call")} for ${url}`,
    ]),
    ...refused.map(
      ({ url, count, code, message }) =>
        `refused  ${counted(count, "receipt")} by ${url}: ${message} [${code}]`,
    ),
    ...damaged.map((path) => `damaged  ${path}`),
  ].filter((line) => line !== false);
  return [
    ...(lines.length > 0 ? lines : ["The outbox is empty."]),
    `In use by ${counted(notaries, "running service")}.`,
    ...(anchored
      ? [`Heartbeats are owed for ${counted(anchored, "token")}; only a running service makes them.`]
      : []),
    ...(refused.length > 0 ? ['Mend the cause of the refusals, then run "sello outbox retry".'] : []),
  ];
}
