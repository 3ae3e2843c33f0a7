import { Option } from "commander";
import { printableJson } from "../src/display.ts";
import { SelloError } from "../src/error.ts";
import type { DivergeOptions } from "../src/owner/divergence/doubts.ts";
import {
  ACCUSATIONS,
  type Divergence,
  describeEntry,
  REASONS,
  summaryOf,
} from "../src/owner/divergence/report.ts";
import { groupBy } from "../src/owner/group-by.ts";
import type { Report } from "../src/owner/report.ts";
import { repeatable } from "./options.ts";
import { parseDuration, parseEndTime, parseTime } from "./time.ts";
import { describeLog, problemLines, type Screen, section } from "./timeline.ts";

const MAX_SHOWN = 200;
const MAX_NAMES_SHOWN = 5;

const TITLES = {
  hidden: "Hidden (a receipt, but no span)",
  claimed: "Claimed (a span, but no receipt)",
  altered: "Altered (the span and the receipt differ)",
};

/** What looks just the same, and is no fault of the agent's. */
const CAVEATS = {
  hidden: "A deleted span and a filtered or sampled export look alike; check that the export is whole.",
  claimed: "An invented span and a receipt that its service lost or still holds look alike; ask the service.",
};

/** What commander makes of `divergeOptions()`. */
export interface DivergeFlags {
  tool?: string[];
  from?: number;
  to?: number;
  grace?: number;
}

export function divergeOptions(): Option[] {
  return [
    repeatable(new Option("--tool <name>", "a tool that issues receipts, though the lookup may hold none")),
    new Option("--from <time>", "take the traces as the agent's whole account from this time").argParser(
      parseTime,
    ),
    new Option("--to <time>", "and before this time").argParser(parseEndTime),
    new Option("--grace <duration>", "how long a receipt may take to reach a log (default: 10m)").argParser(
      parseDuration,
    ),
  ].map((option) => option.helpGroup("Traces:"));
}

export function readDivergeFlags({ tool, from, to, grace }: DivergeFlags): DivergeOptions {
  if ((from ?? 0) >= (to ?? Infinity)) throw new SelloError("usage", "--from must be before --to");
  return { tools: tool, from, to, graceMs: grace };
}

/** For people. Calls of which it cannot be told are many and alike, so they are only counted. */
export function divergenceLines(divergence: Divergence, report: Report, screen: Screen): string[] {
  const accusations = ACCUSATIONS.flatMap((kind) => {
    const entries = divergence[kind];
    const lines = entries.slice(0, MAX_SHOWN).map(describeEntry);
    if (entries.length > MAX_SHOWN)
      lines.push(`and ${(entries.length - MAX_SHOWN).toLocaleString("en")} more, which --json lists`);
    if (entries.length > 0 && kind !== "altered") lines.push(CAVEATS[kind]);
    return section(TITLES[kind], lines, screen);
  });
  const doubts = groupBy(divergence.cannotTell, ({ reason }) => `${reason}`).map((entries) => {
    const reason = entries[0].reason as keyof typeof REASONS;
    const names = [...new Set(entries.map(({ name }) => name))];
    const more = names.length > MAX_NAMES_SHOWN ? ` and ${names.length - MAX_NAMES_SHOWN} more` : "";
    return `${entries.length.toLocaleString("en")} of ${names.slice(0, MAX_NAMES_SHOWN).join(", ")}${more}: ${REASONS[reason]} [${reason}]`;
  });
  const lookup = {
    verified: "",
    found: " The lookup found something wrong; see above.",
    unchecked: " The lookup could not be checked in full; see above.",
  };
  const finding =
    accusations.length > 0
      ? "The traces diverge from the receipts."
      : `No divergence found${doubts.length > 0 ? " where it can be told" : ""}.`;
  return [
    ...accusations,
    ...section("Cannot tell", doubts, screen),
    ...problemLines(report, screen),
    ...section("Logs", report.logs.map(describeLog), screen),
    "",
    summaryOf(divergence),
    `${finding}${lookup[report.verdict]}`,
  ].slice(1);
}

/** One JSON document, with each entry on a line of its own. */
export function* divergenceJson(
  { verdict, paired, ...lists }: Divergence,
  { events: _, ...lookup }: Report,
): Generator<string> {
  yield "{";
  for (const [kind, entries] of Object.entries(lists)) {
    yield `  "${kind}": [`;
    for (const [i, entry] of entries.entries())
      yield `    ${printableJson(entry, 0)}${i + 1 < entries.length ? "," : ""}`;
    yield "  ],";
  }
  yield printableJson({ verdict, paired, lookup }).slice(2);
}
