import type { Command } from "commander";
import { z } from "zod";
import { counted, printable, printableJson } from "../../src/display.ts";
import { SelloError } from "../../src/error.ts";
import { groupEvents } from "../../src/owner/events.ts";
import { placeName } from "../../src/owner/evidence/format.ts";
import type { EvidenceReport, ExhibitReport } from "../../src/owner/evidence/verify.ts";
import { logOfCheckpoint, readOwnerPolicy } from "../../src/owner/settings.ts";
import { OUTCOMES } from "../../src/receipt/own-fields.ts";
import { formatTimestamp } from "../../src/receipt/timestamp.ts";
import { FORK_FORMAT, verifyFork } from "../../src/tlog/fork.ts";
import { wrapped } from "../columns.ts";
import { EXIT } from "../exit.ts";
import { examples } from "../options.ts";
import { VERDICT_EXITS, writeLines } from "../reading.ts";
import { screenOf } from "../timeline.ts";
import { readEvidenceFile, type VerifierFlags, verifierOptions, verifyUnder } from "../verifier.ts";

const MARKS = { verified: "ok", found: "FAILED", unchecked: "UNCHECKED" };
const LABEL_COLUMNS = 13;

const forkJson = z.object({
  format: z.literal(FORK_FORMAT),
  smaller: z.string(),
  larger: z.string(),
  prefixRoot: z.string(),
  proof: z.string(),
});

type Options = VerifierFlags & { json?: boolean };

export function define(command: Command): void {
  command
    .argument("<file>", 'a file from "sello evidence", or the saved proof that a log forked')
    .option("--json", "print the result as JSON");
  for (const option of verifierOptions()) command.addOption(option);
  command
    .addHelpText(
      "after",
      "\nIt trusts only your registry and policy, and contacts no log." +
        "\nExits 0 if all is verified, 3 if a receipt fails or a fork is proven, 4 if one could not be checked.",
    )
    .addHelpText(
      "after",
      examples(
        "sello verify refund.json --policy log.policy --registry registry.json --root-pub root.pub.json",
      ),
    )
    .action(async (path: string, options: Options) => {
      const file = await readEvidenceFile(path);
      const text = new TextDecoder().decode(file);
      if (text.startsWith("c2sp.org/tlog-proof@")) {
        const message = `${path} is a C2SP proof of inclusion, for other tools, and opens no receipt; verify the JSON file that "sello evidence" wrote with it`;
        throw new SelloError("evidence-malformed", message);
      }
      const forkFormat = /"(sello-fork\/[^"]{1,29})"/.exec(text)?.[1];
      if (forkFormat) return showFork(text, forkFormat, options);

      const report = await verifyUnder(options, file);
      const events = groupEvents(
        report.receipts.flatMap(({ receipt }) => receipt ?? []),
        new Map(),
      );
      const calls = events.reduce((sum, { count }) => sum + count, 0);
      process.exitCode = VERDICT_EXITS[report.verdict];
      if (options.json) {
        const receipts = report.receipts.map(({ receipt: _inEvents, ...checked }) => checked);
        return console.log(printableJson({ ...report, events, receipts }));
      }
      const { columns } = screenOf(process.stdout);
      const lines = [...report.receipts.flatMap(describe), summary(report, calls), ...report.caveats];
      const fit = (line: string): string[] =>
        wrapped(printable(line), columns, " ".repeat(line[0] === " " ? LABEL_COLUMNS + 2 : 2));
      await writeLines(process.stdout, lines.flatMap(fit));
    });
}

function describe({ receipt, checks, ...place }: ExhibitReport): string[] {
  const rows: string[][] = [];
  if (receipt) {
    rows.push(
      ["service", receipt.service],
      ["action", receipt.actionType],
      ["status", receipt.status + (receipt.outcome ? ` (${OUTCOMES[receipt.outcome]})` : "")],
      ["completed", `${formatTimestamp(receipt.timestamp)}, by the service's clock`],
      ["input hash", receipt.inputHash],
      ["output hash", receipt.outputHash],
      ["token", receipt.tokenReference],
      ...Object.entries(receipt.fields).map(([owner, own]) => ["fields", `${owner}: ${JSON.stringify(own)}`]),
    );
  }
  for (const { verdict, message, code } of checks)
    rows.push([MARKS[verdict], code ? `${message} [${code}]` : message]);
  return [
    placeName(place),
    ...rows.map(([label = "", text]) => `  ${label.padEnd(LABEL_COLUMNS)}${text}`),
    "",
  ];
}

/** One call can have a receipt in each of several logs, and must not read as several. */
function summary({ verdict, receipts }: EvidenceReport, calls: number): string {
  if (verdict === "verified")
    return `Verified: ${counted(receipts.length, "receipt")} of ${counted(calls, "call")}.`;
  const bad = receipts.filter((receipt) => receipt.verdict === verdict).length;
  return `Not verified: ${bad} of ${counted(receipts.length, "receipt")} ${verdict === "found" ? "failed" : "could not be checked"}.`;
}

async function showFork(text: string, format: string, options: Options): Promise<void> {
  if (format !== FORK_FORMAT) {
    const message = `the proof of a fork has the format ${format}, and this version reads ${FORK_FORMAT}; upgrade sello-receipts`;
    throw new SelloError("evidence-version", message);
  }
  let fork: z.infer<typeof forkJson>;
  try {
    fork = forkJson.parse(JSON.parse(text));
  } catch {
    throw new SelloError("evidence-malformed", "the proof of a fork is cut short or altered");
  }
  const log = logOfCheckpoint(fork.larger, await readOwnerPolicy(options));
  const { smaller, larger } = verifyFork(fork, log.key);
  const message = `${log.url} signed two histories: its checkpoints ${smaller.size} and ${larger.size} conflict.`;
  const findings = [{ code: "log-forked", severity: "found", log: log.url, message }];
  console.log(options.json ? printableJson({ verdict: "found", findings }) : message);
  process.exitCode = EXIT.foundSomething;
}
