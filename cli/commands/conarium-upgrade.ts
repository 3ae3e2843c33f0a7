import type { Command } from "commander";
import { type RowUpgrade, upgradeSidecar } from "../../src/conarium/anchor/upgrade.ts";
import { conariumAction, finish, note } from "../conarium.ts";
import { blockSourceOption, calendarOption } from "../conarium-options.ts";
import { examples } from "../options.ts";

interface Options {
  calendar?: string[];
  blockSource?: string[];
  json?: boolean;
}

const OUTCOMES: Record<RowUpgrade["outcome"], string> = {
  upgraded: "upgraded",
  confirmed: "upgraded earlier",
  pending: "still pending",
  unchecked: "could not be upgraded",
  invalid: "invalid",
};

export function define(command: Command): void {
  command
    .argument("<sidecar>", "the file of stamps, <file>.anchors.jsonl")
    .addOption(calendarOption("a calendar that may be asked, as proofs name it; no other is contacted"))
    .addOption(blockSourceOption())
    .addHelpText(
      "after",
      "\nExits 0 also while stamps are pending, 14 on an invalid one, 15 if one could not be asked about, and 20 on a damaged line.",
    )
    .addHelpText("after", examples("sello conarium upgrade report.pdf.anchors.jsonl"));
  conariumAction(command, run);
}

async function run(sidecar: string, { calendar, blockSource, json }: Options): Promise<void> {
  const result = await upgradeSidecar(sidecar, { calendars: calendar, blockSource });
  for (const warning of result.warnings) note(warning);
  for (const { seq, problems } of result.rows) for (const problem of problems) note(`seq ${seq}: ${problem}`);
  finish(result, json, ({ rows }) =>
    rows.map(
      ({ seq, hash, outcome, bitcoinBlock }) =>
        `seq ${seq} ${hash}: ${OUTCOMES[outcome]}${bitcoinBlock === null ? "" : `, Bitcoin block ${bitcoinBlock}`}`,
    ),
  );
}
