#!/usr/bin/env node
import { createRequire } from "node:module";
import { Command, CommanderError, type ErrorOptions } from "commander";
import { withoutSecrets } from "../src/io/secrets.ts";
import { addCommands } from "./commands.ts";
import { EXIT, reportFailure } from "./exit.ts";

/** Commander quotes what it cannot parse, and a misspelt `--flag=value` whole. */
class DiscreetCommand extends Command {
  override createCommand(name?: string): Command {
    return new DiscreetCommand(name);
  }

  override error(message: string, options?: ErrorOptions): never {
    const cut = options?.code === "commander.unknownOption" ? message.replace(/=.*'/s, "=…'") : message;
    return super.error(withoutSecrets(cut), options);
  }
}

const { version } = createRequire(import.meta.url)("sello-receipts/package.json");
const program = new DiscreetCommand("sello")
  .description("Receipts for what AI agents do, signed by the services that they call.")
  .version(version)
  .showHelpAfterError("(add --help for usage)")
  .enablePositionalOptions()
  .exitOverride();

// Only the command that was named is loaded, so that help and errors come at once.
const words = process.argv.slice(2).filter((word) => word !== "help");

// A reader that has seen enough, such as `head`, is no failure.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
});

try {
  await addCommands(program, (name, depth) => words[depth] === name);
  await program.parseAsync();
} catch (thrown) {
  if (thrown instanceof CommanderError) process.exitCode = thrown.exitCode === 0 ? EXIT.ok : EXIT.cannotBegin;
  else process.exitCode = reportFailure(thrown);
}
