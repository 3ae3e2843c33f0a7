import type { Command } from "commander";
import { z } from "zod";
import { decodeReply } from "../../src/client/wire.ts";
import { readBytes } from "../../src/io/files.ts";
import { logOfCheckpoint, type OwnerOptions, readOwnerPolicy } from "../../src/owner/settings.ts";
import { FORK_FORMAT, verifyFork } from "../../src/tlog/fork.ts";
import { EXIT } from "../exit.ts";
import { dirOption, examples, pathOption } from "../options.ts";

const forkJson = z.object({
  format: z.literal(FORK_FORMAT),
  smaller: z.string(),
  larger: z.string(),
  prefixRoot: z.string(),
  proof: z.string(),
});

export function define(command: Command): void {
  command
    .argument("<file>", "the evidence that reconstruct saved")
    .addOption(pathOption("policy", "a policy that has the log's key"))
    .addOption(dirOption())
    .addHelpText("after", "\nExits 3 if the file proves a fork, and 2 if it does not. It needs no network.")
    .addHelpText("after", examples("sello log fork .sello/owner-store/forks/3f1c9a0b5e7d2c44.json"))
    .action(async (file: string, options: OwnerOptions) => {
      const fork = decodeReply(forkJson, await readBytes(file, { what: "fork evidence" }), file);
      const log = logOfCheckpoint(fork.larger, await readOwnerPolicy(options));
      const { smaller, larger } = verifyFork(fork, log.key);
      console.log(
        `${log.url} signed two histories: its checkpoints ${smaller.size} and ${larger.size} conflict.`,
      );
      process.exitCode = EXIT.foundSomething;
    });
}
