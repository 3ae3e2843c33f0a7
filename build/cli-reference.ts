import { Command, Help, type Option } from "commander";
import { addCommands } from "../cli/commands.ts";

const MARK =
  "<!-- The rest is written by: npx tsx --conditions=sello-source build/write-cli-reference.ts -->";
/** An option that this many commands have, in the same words, is described once. */
const SHARED_BY = 4;

const help = new Help();

/** docs/cli.md with all that follows its mark made anew from the commands' definitions. */
export async function withCliReference(page: string): Promise<string> {
  if (!page.includes(MARK)) throw new Error(`the page lacks the line ${MARK}`);
  const program = new Command("sello").enablePositionalOptions();
  await addCommands(program, () => true);
  const commands = leavesOf(program);
  const uses = commands.flatMap(({ options }) => options.map(optionRow));
  const shared = new Set(uses.filter((row) => uses.filter((other) => other === row).length >= SHARED_BY));
  const blocks = [
    page.slice(0, page.indexOf(MARK)) + MARK,
    "## Commands",
    table(
      "Command",
      commands.map((c) => row(`[${nameOf(c)}](#${nameOf(c).replaceAll(" ", "-")})`, c.description())),
    ),
    "## Shared options",
    table("Option", [...shared].sort()),
    ...commands.flatMap((command) => sectionOf(command, shared)),
  ];
  return `${blocks.filter(Boolean).join("\n\n")}\n`;
}

function sectionOf(command: Command, shared: ReadonlySet<string>): string[] {
  let text = "";
  command.configureHelp({ formatHelp: () => "" }).configureOutput({ writeOut: (part) => (text += part) });
  command.outputHelp();
  const [notes = "", examples] = text.split(/^Examples?:\n/m);
  if (!examples) throw new Error(`"${nameOf(command)} --help" has no example`);
  const isShared = (option: Option): boolean => shared.has(optionRow(option));
  const common = command.options.filter(isShared).map(({ long }) => `\`${long}\``);
  return [
    `## ${nameOf(command)}`,
    `\`${help.commandUsage(command)}\`: ${prose(command.description())}.`,
    table("Argument or option", [
      ...command.registeredArguments.map((each) => row(`\`${each.name()}\``, help.argumentDescription(each))),
      ...command.options.filter((option) => !isShared(option)).map(optionRow),
    ]),
    common.length > 0 ? `[Shared options](#shared-options): ${common.join(", ")}.` : "",
    prose(notes.trim().replace(/\n+/g, " ")),
    `\`\`\`sh parse-only\n${examples.replace(/^ {2}/gm, "")}\`\`\``,
  ];
}

function leavesOf(command: Command): Command[] {
  return command.commands.length > 0 ? command.commands.flatMap(leavesOf) : [command];
}

function nameOf(command: Command): string {
  return command.parent ? `${nameOf(command.parent)} ${command.name()}` : command.name();
}

function optionRow(option: Option): string {
  return row(`\`${option.flags}\``, help.optionDescription(option) + (option.mandatory ? "; required" : ""));
}

function row(term: string, meaning: string): string {
  return `| ${term} | ${prose(meaning).replaceAll("|", "\\|")} |`;
}

function table(title: string, rows: string[]): string {
  return rows.length > 0 ? [`| ${title} | |`, "|---|---|", ...rows].join("\n") : "";
}

/** Variables and flags become code, and nothing else may pass for Markdown. */
function prose(text: string): string {
  return text.replace(/[<*]/g, "\\$&").replace(/\$?SELLO_\w+|--[a-z][a-z\d-]*/g, "`$&`");
}
