import type { Command } from "commander";
import { readTokenFile } from "../../src/identity/token-file.ts";
import { defaultPath } from "../../src/io/directory.ts";
import { dirOption, examples, pathOption } from "../options.ts";
import { tellAnchors } from "../telling.ts";

export function define(command: Command): void {
  command
    .argument("<url...>", "each anchor's origin, or the whole URL at which it is told")
    .addOption(pathOption("tokenFile", "the token's file"))
    .addOption(dirOption())
    .addHelpText("after", examples("sello token tell https://payments.example --token-file agent-7.jwt"))
    .action(async (urls: string[], { tokenFile, dir }: { tokenFile?: string; dir?: string }) => {
      await tellAnchors(urls, await readTokenFile(tokenFile ?? defaultPath("tokenFile", dir)), console.log);
    });
}
