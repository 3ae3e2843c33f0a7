import { type Command, Option } from "commander";
import { counted, printable, printableJson } from "../../src/display.ts";
import { SelloError } from "../../src/error.ts";
import { selloDir } from "../../src/io/directory.ts";
import { wrapped } from "../columns.ts";
import { type Check, type DoctorFlags, notebook } from "../doctor/check.ts";
import { checkKeys, checkRegistry } from "../doctor/keys.ts";
import { checkLogs, checkPolicy } from "../doctor/logs.ts";
import { checkOutbox } from "../doctor/outbox.ts";
import { checkIssuers, checkToken } from "../doctor/tokens.ts";
import { examples, ownerKeyOption, pathOption, repeatable, serviceOptions } from "../options.ts";
import { VERDICT_EXITS } from "../reading.ts";
import { screenOf } from "../timeline.ts";
import { verifierOptions } from "../verifier.ts";

const AREAS: Check["area"][] = [
  "keys",
  "registry",
  "issuer",
  "token",
  "policy",
  "log",
  "witness",
  "clock",
  "outbox",
];
const MARKS = { ok: "ok", warning: "warning", problem: "PROBLEM", unchecked: "UNCHECKED" };
const INDENT = " ".repeat(20);

export function define(command: Command): void {
  const options = [
    new Option("--json", "print the checks as JSON"),
    ownerKeyOption(),
    ...serviceOptions(),
    repeatable(pathOption("tokenFile", "an agent's token")),
    repeatable(new Option("--final <path>", "the last checkpoint of a retired log")),
    ...verifierOptions(),
  ];
  for (const option of options) command.addOption(option);
  command
    .addHelpText(
      "after",
      "\nIt changes nothing, and contacts only the addresses that the set-up names." +
        "\nExits 0 if nothing is wrong, 3 if something is, 4 if something could not be checked.",
    )
    .addHelpText("after", examples("sello doctor", "sello doctor --dir /etc/sello --json"))
    .action(async ({ json, ...flags }: DoctorFlags & { json?: boolean }) => {
      const checks = await examine(flags);
      if (checks.length === 0) {
        const message = `there is no set-up in ${selloDir(flags.dir)}; name its folder with --dir, or make one with "sello dev"`;
        throw new SelloError("file-missing", message);
      }
      const count = (state: Check["state"]): number => checks.filter((check) => check.state === state).length;
      const verdict = count("problem") > 0 ? "found" : count("unchecked") > 0 ? "unchecked" : "verified";
      process.exitCode = VERDICT_EXITS[verdict];
      if (json) return console.log(printableJson({ verdict, checks }));
      const lines = checks.flatMap(({ area, state, message, code, mend }) => [
        `${MARKS[state].padEnd(10)}${area.padEnd(10)}${message}${code ? ` [${code}]` : ""}`,
        ...(mend ? [INDENT + mend] : []),
      ]);
      const { columns } = screenOf(process.stdout);
      console.log(lines.flatMap((line) => wrapped(printable(line), columns, INDENT)).join("\n"));
      console.log(
        `\n${counted(count("problem"), "problem")}, ${counted(count("warning"), "warning")}, ${count("unchecked")} unchecked.`,
      );
    });
}

async function examine(flags: DoctorFlags): Promise<Check[]> {
  const checks: Check[] = [];
  const held = await checkKeys(flags, notebook("keys", checks));
  const policy = await checkPolicy(flags, held, notebook("policy", checks));
  await Promise.all([
    checkRegistry(flags, held, notebook("registry", checks)),
    checkIssuers(flags, held, notebook("issuer", checks)).then((verify) =>
      checkToken(flags, { held, policy, verify }, notebook("token", checks)),
    ),
    policy && checkLogs(policy, flags, checks),
    checkOutbox(flags, policy, notebook("outbox", checks)),
  ]);
  return checks.sort((a, b) => AREAS.indexOf(a.area) - AREAS.indexOf(b.area));
}
