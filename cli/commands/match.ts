import { type Command, InvalidArgumentError, Option } from "commander";
import { printable, printableJson } from "../../src/display.ts";
import { SelloError } from "../../src/error.ts";
import { readBytes } from "../../src/io/files.ts";
import { member } from "../../src/json.ts";
import { placeName } from "../../src/owner/evidence/format.ts";
import { type MatchContext, type Readings, readingsOf, type Side } from "../../src/owner/evidence/match.ts";
import type { Report } from "../../src/owner/report.ts";
import { examples, integerFrom } from "../options.ts";
import { VERDICT_EXITS } from "../reading.ts";
import { readEvidenceFile, type VerifierFlags, verifierOptions, verifyUnder } from "../verifier.ts";

const MAX_FILE_BYTES = 256 * 1024 * 1024;
const SIDES: Side[] = ["input", "output"];

interface Options extends VerifierFlags, Omit<MatchContext, "actionType">, Partial<Record<Side, string>> {
  hash?: string;
  action?: string;
  json?: boolean;
}

/** What a receipt commits to. */
interface Target extends Record<Side, string> {
  receipt?: string;
  actionType?: string;
  status?: string;
  httpStatus?: number;
}

export function define(command: Command): void {
  command
    .argument("[evidence]", 'a file from "sello evidence", which is verified first')
    .option("--input <path>", "the call's input, as JSON or raw bytes")
    .option("--output <path>", "the call's output")
    .addOption(new Option("--hash <hex>", "a hash from a report, in place of evidence").argParser(parseHash))
    .option("--action <type>", "with --hash: the event's action type, which says whose rules apply")
    .option("--request <line>", 'for HTTP: the method, path and query, such as "POST /refunds?dry=1"')
    .option(
      "--http-status <code>",
      "with --hash, for HTTP: the response's status (default: 200)",
      integerFrom(100, 999),
    )
    .option("--json", "print the result as JSON");
  for (const option of verifierOptions()) command.addOption(option);
  command
    .addHelpText("after", "\nExits 0 if one receipt commits to all that was given, and 3 if none does.")
    .addHelpText(
      "after",
      examples(
        "sello match refund.json --input request.json --output response.json",
        'sello match --input arguments.json --action mcp.tools/call.refund --hash "$INPUT_HASH"',
      ),
    )
    .action(async (evidence: string | undefined, options: Options) => {
      const files: [Side, Uint8Array][] = [];
      for (const side of SIDES) {
        const path = options[side];
        if (path !== undefined)
          files.push([side, await readBytes(path, { what: side, maxBytes: MAX_FILE_BYTES })]);
      }
      const { targets, verdict, remarks } = await targetsOf(evidence, files.length, options);
      const known = new Map<string, Readings>();
      const results = [];
      for (const { receipt, actionType, status, httpStatus = options.httpStatus, ...hashes } of targets) {
        const sides = [];
        for (const [side, file] of files) {
          const key = `${side} ${httpStatus} ${actionType}`;
          const readings =
            known.get(key) ?? (await readingsOf(file, side, { ...options, actionType, httpStatus }));
          known.set(key, readings);
          for (const remark of readings.remarks) remarks.add(`The ${side}: ${remark}.`);
          const how = readings.hashes.get(hashes[side]);
          const isZero = /^0+$/.test(hashes[side]);
          sides.push({
            side,
            matches: how !== undefined,
            how: isZero ? `the hash is zero, which stands for no ${side} at all` : how,
          });
        }
        results.push({ receipt, actionType, status, matches: sides.every(({ matches }) => matches), sides });
      }

      const matches = results.some((result) => result.matches);
      if (!matches && targets.some(({ actionType }) => actionType?.startsWith("http.")))
        remarks.add(
          "An HTTP body must be the very bytes. Give a query with --request and, with --hash, a status with --http-status.",
        );
      if (!matches && !evidence && !options.action)
        remarks.add("For an MCP, A2A or HTTP call, give the event's action type with --action.");
      process.exitCode = VERDICT_EXITS[matches || verdict !== "verified" ? verdict : "found"];
      if (options.json) return console.log(printableJson({ matches, results, remarks: [...remarks] }));
      const lines = results
        .filter((result) => result.matches === matches)
        .flatMap(({ receipt, actionType, status, sides }) => [
          ...(receipt ? [`${receipt}: ${actionType}, ${status}`] : []),
          ...sides.map(
            ({ side, matches, how }) =>
              `  the ${side} ${matches ? `matches, ${how}` : `does not match${how ? `: ${how}` : ""}`}`,
          ),
        ]);
      console.log([...lines, ...remarks, matches ? "Match." : "No match."].map(printable).join("\n"));
    });
}

function parseHash(typed: string): string {
  const hex = typed
    .trim()
    .toLowerCase()
    .replace(/^(0x|sha256:)/, "");
  if (/^[0-9a-f]{64}$/.test(hex)) return hex;
  throw new InvalidArgumentError("A hash is 64 hex digits: an event's inputHash or outputHash.");
}

async function targetsOf(
  evidence: string | undefined,
  files: number,
  { hash, action, ...flags }: Options,
): Promise<{ targets: Target[]; verdict: Report["verdict"]; remarks: Set<string> }> {
  const remarks = new Set<string>();
  if (hash && !evidence && files === 1)
    return { targets: [{ actionType: action, input: hash, output: hash }], verdict: "verified", remarks };
  if (hash || action || !evidence || files === 0) {
    const message = "give an evidence file with --input, --output or both; or give --hash with one of them";
    throw new SelloError("usage", message);
  }
  const { verdict, receipts } = await verifyUnder(flags, await readEvidenceFile(evidence));
  const targets = receipts.flatMap(({ receipt, checks, ...place }) => {
    if (!receipt) {
      remarks.add(`${placeName(place)} was not compared, as it does not verify: ${checks.at(-1)?.message}.`);
      return [];
    }
    const { actionType, status, inputHash: input, outputHash: output } = receipt;
    const httpStatus = Number(member(receipt.fields[receipt.service], "http.status")) || undefined;
    return { receipt: placeName(place), actionType, status, httpStatus, input, output };
  });
  return { targets, verdict, remarks };
}
