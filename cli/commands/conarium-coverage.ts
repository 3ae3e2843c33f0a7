import type { Command } from "commander";
import { type CoverageOptions, verifyCoverage } from "../../src/conarium/coverage.ts";
import { conariumAction, fail, finish, note } from "../conarium.ts";
import { pubkeyOption, seqFromOption } from "../conarium-options.ts";
import { keepHeapSmall } from "../memory.ts";
import { examples } from "../options.ts";

export function define(command: Command): void {
  command
    .argument("<declaration>", 'a coverage declaration, such as "sello conarium declare" makes')
    .addOption(pubkeyOption())
    .option("--receipts <path>", "the receipts, from which to work out its totals again")
    .addOption(seqFromOption())
    .option("--allow-gaps", "pass a true declaration of a chain that has gaps")
    .addHelpText(
      "after",
      examples("sello conarium coverage coverage.json --pubkey gateway.pub.pem --receipts receipts.jsonl"),
    );
  conariumAction(command, async (path: string, options: CoverageOptions & { json?: boolean }) => {
    keepHeapSmall();
    const result = await verifyCoverage(path, { ...options, onNote: note });
    if (!result.ok) return fail(result, options.json);
    finish(result, options.json, ({ declaration, complete, pinNote }) => [
      `ok: declaration ${declaration} verified, coverage ${complete ? "complete" : "not shown to be complete"}`,
      pinNote,
    ]);
  });
}
