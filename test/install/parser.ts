import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import type { Command } from "commander";
import type { COMMANDS } from "../../cli/commands.ts";
import { type Place, run } from "./shell.ts";

/** With no PATH, no program can run, and one that is not named here is an error. */
const PRINT_WORDS = `PATH=/nonexistent
exec 3>&1 >/dev/null
# One write a call, or the calls of a pipeline would mix.
words() { local IFS=$'\\x1f'; echo "$*" >&3; }
sello() { words sello "$@"; }; npm() { words npm "$@"; }; npx() { words "$@"; }; curl() { :; }; cat() { :; }; jq() { :; }
`;

/** The installed package's commands, each with its real arguments and flags, and an action that does nothing. */
async function loadProgram(installed: string): Promise<{ program: Command; leaves: Command[] }> {
  const commander = createRequire(join(installed, "package.json"))("commander");
  const program: Command = new commander.Command("sello").enablePositionalOptions().exitOverride();
  program.configureOutput({ writeErr() {} });
  const leaves: Command[] = [];
  async function add(parent: Command, entries: typeof COMMANDS): Promise<void> {
    for (const [name, entry] of Object.entries(entries)) {
      const command = parent.command(name);
      if ("commands" in entry) await add(command, entry.commands);
      else {
        (await entry.load()).define(command);
        leaves.push(command.action(() => {}));
      }
    }
  }
  await add(program, (await import(join(installed, "dist/cli/commands.js"))).COMMANDS);
  return { program, leaves };
}

/** Checks a shell command without running it, and returns the words of each call of sello or npm in it. */
export async function parseOnly(command: string, installed: string, place: Place): Promise<string[][]> {
  const lines = (await run(PRINT_WORDS + command, place)).split("\n").slice(0, -1);
  const calls = lines.map((line) => line.split("\x1f"));
  const { scripts } = JSON.parse(readFileSync(join(installed, "package.json"), "utf8"));
  for (const [name, ...words] of calls) {
    if (name === "sello") {
      const { program } = await loadProgram(installed);
      await program
        .parseAsync(words, { from: "user" })
        .catch(({ message }) => assert.fail(`${command}\n${message}`));
    } else {
      const script = words[0] === "run" ? words[1] : words[0];
      assert(
        name === "npm" && (script === "ci" || script === "pack" || `${script}` in scripts),
        `${command}\nis no script of ours`,
      );
    }
  }
  return calls;
}

export async function checkHelp(installed: string, place: Place): Promise<string> {
  const { leaves } = await loadProgram(installed);
  let count = 0;
  for (const command of leaves) {
    const name = `${command.parent?.parent ? `${command.parent.name()} ` : ""}${command.name()}`;
    let help = "";
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    const examples = help.match(/^Examples?:\n((?: {2}.*\n)+)/m)?.[1] ?? "";
    const calls = await parseOnly(examples, installed, place);
    assert(
      calls.some((words) => `${words.join(" ")} `.startsWith(`sello ${name} `)),
      `"sello ${name} --help" has no example of itself`,
    );
    count += calls.length;
  }
  return `${count} examples of ${leaves.length} commands`;
}
