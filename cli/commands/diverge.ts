import type { Command } from "commander";
import { diverge } from "../../src/owner/divergence/diverge.ts";
import { readTraces } from "../../src/owner/divergence/traces.ts";
import { reconstruct } from "../../src/owner/owner.ts";
import {
  type DivergeFlags,
  divergenceJson,
  divergenceLines,
  divergeOptions,
  readDivergeFlags,
} from "../divergence.ts";
import { examples } from "../options.ts";
import { type OwnerFlags, ownerOptions, readOwnerFlags } from "../owner-options.ts";
import { progressBar } from "../progress.ts";
import { VERDICT_EXITS, writeLines } from "../reading.ts";
import { screenOf } from "../timeline.ts";

export function define(command: Command): void {
  for (const option of [...ownerOptions(), ...divergeOptions()]) command.addOption(option);
  command
    .argument("<trace...>", "OTLP JSON, or a Langfuse or LangSmith export, as JSON or JSON Lines")
    .option("--json", "print every call as JSON")
    .addHelpText(
      "after",
      "\nExits 3 if a call is hidden, claimed or altered, or the lookup found something wrong,\nand 4 if the lookup could not be checked.",
    )
    .addHelpText(
      "after",
      examples(
        "sello diverge run.otlp.jsonl --token-file agent.jwt",
        "sello diverge observations/*.jsonl --tool refund --from 2027-01-31 --to 2027-01-31 --json",
      ),
    )
    .action(async (paths: string[], flags: OwnerFlags & DivergeFlags & { json?: boolean }) => {
      const stated = readDivergeFlags(flags);
      const { options, query } = await readOwnerFlags(flags);
      // Read first, so that the lookup is the later of the two, and a bad file costs none.
      const traces = await readTraces(paths);
      const progress = progressBar(query.scan ? "leaves" : "lookups");
      const report = await reconstruct({ ...options, ...query, onProgress: progress.update }).finally(
        progress.clear,
      );
      const divergence = diverge(report, traces, stated);
      process.exitCode = VERDICT_EXITS[divergence.verdict];
      const { stdout } = process;
      await writeLines(
        stdout,
        flags.json
          ? divergenceJson(divergence, report)
          : divergenceLines(divergence, report, screenOf(stdout)),
      );
    });
}
