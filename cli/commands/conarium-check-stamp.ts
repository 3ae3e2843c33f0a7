import { type Command, Option } from "commander";
import { type CheckStampOptions, checkStamp } from "../../src/conarium/anchor/check-stamp.ts";
import { conariumAction, finish, note } from "../conarium.ts";
import { blockSourceOption, sidecarOption } from "../conarium-options.ts";
import { examples } from "../options.ts";

export function define(command: Command): void {
  command
    .argument("<file>", "the document or checkpoint that was stamped")
    .addOption(sidecarOption())
    .addOption(new Option("--proof <path>", "a .ots file, in place of a sidecar").conflicts("sidecar"))
    .addOption(blockSourceOption())
    .addHelpText(
      "after",
      "\nExits 14 if the file has no stamp or a false one, and 15 if its stamp is pending or could not be checked.",
    )
    .addHelpText(
      "after",
      examples(
        "sello conarium check-stamp report.pdf",
        "sello conarium check-stamp report.pdf --proof report.pdf.ots",
      ),
    );
  conariumAction(command, run);
}

async function run(file: string, options: CheckStampOptions & { json?: boolean }): Promise<void> {
  const result = await checkStamp(file, options);
  for (const warning of result.warnings) note(warning);
  finish(result, options.json, ({ bitcoinBlock, blockTime }) => [
    `${file} existed before Bitcoin block ${bitcoinBlock}, dated ${blockTime}`,
  ]);
}
