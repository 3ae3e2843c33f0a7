import type { Command, Option } from "commander";
import { messageOf, SelloError } from "../src/error.ts";

const SWITCHES: Record<string, boolean> = { true: true, 1: true, false: false, 0: false };

/**
 * Gives each of a command's flags a variable, unless it has one: `--admin-port` is `PREFIX_ADMIN_PORT`.
 * A flag outranks its variable, and an empty variable is unset. Commander's own `env` will not do,
 * because it takes `false` to turn a switch on.
 */
export function addVariables(command: Command, prefix: string): void {
  const variables = new Map<Option, string>();
  for (const option of command.options.filter(({ description }) => !description.includes("$SELLO_"))) {
    const variable = `${prefix}_${option.name().toUpperCase().replaceAll("-", "_")}`;
    option.description += ` [$${variable}]`;
    variables.set(option, variable);
  }
  command.hook("preAction", () => {
    for (const [option, variable] of variables) {
      const text = process.env[variable]?.trim();
      if (!text || command.getOptionValueSource(option.attributeName()) === "cli") continue;
      try {
        command.setOptionValueWithSource(option.attributeName(), parse(option, text), "env");
      } catch (thrown) {
        throw new SelloError("usage", `${variable} cannot be ${JSON.stringify(text)}. ${messageOf(thrown)}`);
      }
    }
  });
}

function parse(option: Option, text: string): unknown {
  if (!option.isBoolean()) return option.parseArg ? option.parseArg(text, undefined) : text;
  if (Object.hasOwn(SWITCHES, text.toLowerCase())) return SWITCHES[text.toLowerCase()];
  throw new Error("It must be true or false.");
}
