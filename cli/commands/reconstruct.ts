import { type Command, Option } from "commander";
import { defaultPaths } from "../../src/io/directory.ts";
import { reconstruct } from "../../src/owner/owner.ts";
import type { OwnerOptions } from "../../src/owner/settings.ts";
import { readTokenFile } from "../../src/owner/token-file.ts";
import { dirOption, examples, pathOption, registryOptions, repeatable } from "../options.ts";
import { filterOptions, formatOptions, type ReadingOptions, reportPrinter } from "../reading.ts";

interface Options extends OwnerOptions, ReadingOptions {
  tokenFile?: string[];
  expect?: string[];
}

export function define(command: Command): void {
  const options = [
    repeatable(pathOption("tokenFile", "a file of the agent's tokens, one a line")),
    repeatable(
      new Option(
        "--expect <service>",
        "a service that the agent should have called; others' entries are only counted",
      ),
    ),
    repeatable(pathOption("ownerKey", "the owner's private key")),
    pathOption("policy", "the trusted logs and witnesses"),
    ...registryOptions(),
    repeatable(
      new Option("--final <path>", "the last checkpoint of a retired log, which then never goes stale"),
    ),
    pathOption("ownerStore", "where checkpoints and revocations are remembered"),
    dirOption(),
    ...filterOptions(),
    ...formatOptions(),
  ];
  for (const option of options) command.addOption(option);
  command
    .addHelpText(
      "after",
      "\nExits 0 if all is verified, 3 if something is wrong, 4 if something could not be checked.",
    )
    .addHelpText("after", examples("sello reconstruct --token-file agent.jwt"))
    .action(async ({ tokenFile, expect, ...settings }: Options) => {
      const print = reportPrinter(settings);
      const tokens = (
        await Promise.all((tokenFile ?? defaultPaths("tokenFile", settings.dir)).map(readTokenFile))
      ).flat();
      await print(await reconstruct({ ...settings, tokens, services: expect }));
    });
}
