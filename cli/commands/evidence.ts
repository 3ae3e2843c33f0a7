import { existsSync } from "node:fs";
import { join } from "node:path";
import { type Command, InvalidArgumentError } from "commander";
import { counted, printable } from "../../src/display.ts";
import { SelloError } from "../../src/error.ts";
import { createFile, replaceFile } from "../../src/io/files.ts";
import {
  type Evidence,
  type Place,
  parseEvidence,
  placeName,
  tlogProof,
} from "../../src/owner/evidence/format.ts";
import { makeEvidence, requireNotPrivate } from "../../src/owner/evidence/make.ts";
import { type EventFilter, eventFilter } from "../../src/owner/filter.ts";
import { reconstruct } from "../../src/owner/owner.ts";
import { originOf } from "../../src/receipt/log-url.ts";
import { examples } from "../options.ts";
import { type OwnerFlags, ownerOptions, readOwnerFlags } from "../owner-options.ts";
import { filterNotes, filterOptions, VERDICT_EXITS, writeLines } from "../reading.ts";
import { eventTable, problemLines, screenOf, section } from "../timeline.ts";

interface Options extends OwnerFlags, EventFilter {
  out: string;
  all?: boolean;
  tlogProof?: string;
}

export function define(command: Command): void {
  command
    .argument("[receipts...]", "receipts as LOG#INDEX, in place of filters", addPlace)
    .option("-o, --out <path>", "the file to write, which must not exist", "evidence.json")
    .option("--all", "allow the whole trail to be disclosed")
    .option("--tlog-proof <folder>", "also write each receipt's C2SP .tlog-proof there");
  const filters = filterOptions();
  for (const option of [...ownerOptions(), ...filters]) command.addOption(option);
  command
    .addHelpText("after", "\nWhoever holds the file can read its receipts, and no others.")
    .addHelpText(
      "after",
      examples(
        "sello evidence --action payments.refund --since 2h --out refund.json",
        "sello evidence 'https://log.example/api#4711'",
      ),
    )
    .action(async (named: Place[], flags: Options) => {
      requireNotPrivate(flags.private);
      const isFiltered = filters.some((option) => option.attributeName() in flags);
      if (named.length > 0 === (isFiltered || Boolean(flags.all))) {
        const message =
          "choose the receipts in one way: as LOG#INDEX, or by filters such as --action and --since (or --all)";
        throw new SelloError("usage", message);
      }
      if (existsSync(flags.out))
        throw new SelloError("file-exists", `${flags.out} already exists; name another file with --out`);
      const places = named.length > 0 ? named : await choose(flags);
      if (places.length === 0) return;

      const file = await makeEvidence(flags, places);
      const evidence = parseEvidence(file);
      if (flags.tlogProof) await writeProofs(flags.tlogProof, evidence);
      await createFile(flags.out, file, 0o600);
      for (const receipt of evidence.receipts.filter(({ earliest }) => !earliest))
        console.error(
          `The log kept no early checkpoint of ${placeName(receipt)}, so a later revocation of its key may leave it unproven.`,
        );
      console.log(
        printable(
          `Wrote ${counted(evidence.receipts.length, "receipt")} to ${flags.out}, which anyone who holds it can read.`,
        ),
      );
      console.log('They check it with "sello verify", against their own registry and policy.');
    });
}

function addPlace(typed: string, earlier: Place[] = []): Place[] {
  const [, log, index] = /^(\S+?)\/?#(\d{1,15})$/.exec(typed.trim()) ?? [];
  if (log) return [...earlier, { log, index: Number(index) }];
  throw new InvalidArgumentError(
    'Write it as "reconstruct --csv" does, such as https://log.example/api#4711.',
  );
}

/** The receipts that the filters pass. It shows them, since they are about to be disclosed. */
async function choose(flags: Options): Promise<Place[]> {
  const passes = eventFilter(flags);
  const { options, query } = await readOwnerFlags(flags);
  const report = await reconstruct({ ...options, ...query });
  const events = report.events.filter(passes);
  if (!flags.all && events.length > 1 && events.length === report.events.length) {
    const message = `the filter passes all ${counted(events.length, "event")}; narrow it, or add --all to disclose the whole trail`;
    throw new SelloError("usage", message);
  }
  const screen = screenOf(process.stderr);
  const notes = section("Filter", filterNotes(flags, report.events, events.length), screen);
  await writeLines(process.stdout, eventTable(screenOf(process.stdout))(events));
  await writeLines(process.stderr, [...problemLines(report, screen), ...notes, ""]);
  process.exitCode = VERDICT_EXITS[report.verdict];
  if (events.length > 0) return events.flatMap(({ receipts }) => receipts);
  const message = "no verified receipt was chosen, so no file was written";
  if (report.verdict === "verified") throw new SelloError("usage", message);
  console.error(`sello: ${message}`);
  return [];
}

async function writeProofs(folder: string, evidence: Evidence): Promise<void> {
  for (const receipt of evidence.receipts) {
    const name = `${encodeURIComponent(originOf(receipt.log))}-${receipt.index}.tlog-proof`;
    await replaceFile(join(folder, name), tlogProof(receipt, evidence));
  }
}
