import { type Command, Option } from "commander";
import { type Stamp, stampDocument } from "../../src/conarium/anchor/stamp.ts";
import { stampCheckpoint, stampNewestCheckpoint } from "../../src/conarium/anchor/stamp-checkpoint.ts";
import { stampHead } from "../../src/conarium/anchor/stamp-head.ts";
import { SelloError } from "../../src/error.ts";
import { defaultPath } from "../../src/io/directory.ts";
import { readPolicy } from "../../src/io/policy-file.ts";
import type { Policy, TrustedLog } from "../../src/tlog/policy.ts";
import { conariumAction, finish, note } from "../conarium.ts";
import { calendarOption, sidecarOption } from "../conarium-options.ts";
import { dirOption, examples, pathOption } from "../options.ts";

interface Options {
  head?: boolean;
  checkpoint?: boolean;
  fromLog?: string | true;
  calendar?: string[];
  sidecar?: string;
  policy?: string;
  dir?: string;
  json?: boolean;
}

export function define(command: Command): void {
  command
    .argument("<file>", "a document or, with --head or --checkpoint, a chain or a checkpoint")
    .addOption(
      new Option(
        "--head",
        "the file is a chain: stamp its last receipt, and fill in that one's anchor",
      ).conflicts(["checkpoint", "fromLog"]),
    )
    .option("--checkpoint", "the file is a Sello checkpoint: verify it under the policy first")
    .option(
      "--from-log [log]",
      "first save a log's newest checkpoint as the file (default: the policy's only log)",
    )
    .addOption(calendarOption("a calendar to submit to; of several, two must answer"))
    .addOption(sidecarOption())
    .addOption(pathOption("policy", "the log's public key, endpoint and quorum"))
    .addOption(dirOption())
    .addHelpText("after", "\nExits 50 if too few calendars answer.")
    .addHelpText(
      "after",
      examples(
        "sello conarium stamp report.pdf",
        "sello conarium stamp receipts.jsonl --head",
        "sello conarium stamp monday.checkpoint --from-log",
      ),
    );
  conariumAction(command, run);
}

async function run(file: string, options: Options): Promise<void> {
  const result = await stamp(file, options);
  for (const warning of result.warnings) note(warning);
  finish(result, options.json, ({ hash, sidecar, seq, state, calendars }) =>
    state === "bitcoin"
      ? [`${hash} has a confirmed stamp already, seq ${seq} in ${sidecar}`]
      : [
          `stamped ${hash} as seq ${seq} in ${sidecar}`,
          `pending at ${calendars.join(", ")}; run "sello conarium upgrade" on the sidecar in some hours`,
        ],
  );
}

async function stamp(file: string, options: Options): Promise<Stamp> {
  const settings = { calendars: options.calendar, sidecar: options.sidecar };
  if (options.head) return stampHead(file, settings);
  if (!options.checkpoint && options.fromLog === undefined) return stampDocument(file, settings);
  const policy = await readPolicy(options.policy ?? defaultPath("policy", options.dir));
  if (options.fromLog === undefined) return stampCheckpoint(file, policy, settings);
  return stampNewestCheckpoint(file, namedLog(policy, options.fromLog), settings);
}

function namedLog({ logs }: Policy, name: string | true): TrustedLog {
  const [log, ...others] = logs.filter(
    ({ url, endpoint }) => name === true || [url, endpoint].includes(name.replace(/\/$/, "")),
  );
  if (log && others.length === 0) return log;
  const listed = logs.map(({ url }) => url).join(", ") || "none";
  throw new SelloError("usage", `--from-log must name one of the policy's logs: ${listed}`);
}
