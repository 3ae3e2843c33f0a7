import { type Command, Option } from "commander";
import type { Update } from "../../src/owner/news.ts";
import { openOwner, reconstruct } from "../../src/owner/owner.ts";
import { keepHeapSmall } from "../memory.ts";
import { examples } from "../options.ts";
import { type OwnerFlags, ownerOptions, readOwnerFlags } from "../owner-options.ts";
import { progressBar } from "../progress.ts";
import {
  filterOptions,
  formatOptions,
  type ReadingOptions,
  reportPrinter,
  VERDICT_EXITS,
} from "../reading.ts";

export function define(command: Command): void {
  const follow = new Option("--follow", "keep running, and print what is new");
  for (const option of [...ownerOptions(), follow, ...filterOptions(), ...formatOptions()])
    command.addOption(option);
  command
    .addHelpText(
      "after",
      "\nExits 0 if all is verified, 3 if something is wrong, 4 if something could not be checked.",
    )
    .addHelpText(
      "after",
      examples(
        "sello reconstruct --token-file agent.jwt",
        "sello reconstruct --token-file billing=tokens/billing --since 7d --csv",
        "sello reconstruct --token-file agent.jwt --private 200",
        "sello reconstruct --scan --follow",
      ),
    )
    .action(async (flags: OwnerFlags & ReadingOptions) => {
      keepHeapSmall();
      const print = reportPrinter(flags);
      const { options, query } = await readOwnerFlags(flags);
      const progress = progressBar(query.scan ? "leaves" : "lookups");
      query.onProgress = progress.update;
      if (!flags.follow) {
        await print(await reconstruct({ ...options, ...query }).finally(progress.clear));
        return;
      }
      const owner = await openOwner(options);
      try {
        // Stopped before its first report, it has checked nothing.
        process.exitCode = VERDICT_EXITS.unchecked;
        const stop = new AbortController();
        for (const name of ["SIGINT", "SIGTERM"]) process.once(name, () => stop.abort());
        let last: Update | undefined;
        for await (const update of owner.follow(query, stop.signal)) {
          progress.clear();
          if (isWorthPrinting(update, last) && !(await print(update.report))) return;
          last = update;
        }
      } finally {
        progress.clear();
        await owner.close();
      }
    });
}

/** Most updates only move a log's time on, and the printer would go through the whole trail to learn that. */
function isWorthPrinting({ report, news }: Update, last: Update | undefined): boolean {
  return (
    news.events.length + news.findings.length > 0 ||
    report.rejectedCount !== last?.report.rejectedCount ||
    report.findings.length !== last.report.findings.length ||
    report.verdict !== last.report.verdict
  );
}
