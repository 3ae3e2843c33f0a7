import { replaceFile } from "../../src/io/files.ts";
import type { Series } from "../receipts.ts";
import { markdownTable } from "../row.ts";
import { barChart } from "./chart.ts";
import { PROPERTY_TESTS, runPropertyTests } from "./properties.ts";
import { PUBLISHED_LATENCY, PUBLISHED_MACHINE, PUBLISHED_PROPERTIES, PUBLISHED_SIZES } from "./published.ts";
import { LOG_RECEIPTS, measureSizes } from "./sizes.ts";

const OPERATIONS = [
  ["create", "Create a receipt"],
  ["verifyOne", "Verify one"],
  ["verifyBatch", "Verify a batch, each"],
] as const;
const PARTS = [
  ["body", "Receipt body"],
  ["header", "Protected header"],
  ["payload", "HPKE payload"],
  ["envelope", "Envelope"],
  ["proof", "Log proof, as JSON"],
] as const;

export async function writePaper(series: readonly Series[], machine: string): Promise<void> {
  const sections = [
    "# The paper's tables, rerun",
    `\`npm run bench\` writes this page, with the reference's figures if it is given \`--peer\`. It reruns §7 of Juan Figuera's paper on Sello (arXiv 2606.04193) on this implementation. The method, and what is cached, are in [performance](../docs/performance.md).`,
    `Measured on ${machine}. The published figures are from ${PUBLISHED_MACHINE}, so they are not of the same machine.`,
    ...(await sizes()),
    ...latency(series),
    ...properties(),
  ];
  await replaceFile("paper/README.md", `${sections.join("\n\n")}\n`);
  await replaceFile("paper/latency.svg", chart(series.at(-1) as Series));
}

async function sizes(): Promise<string[]> {
  const { plain, numbered } = await measureSizes();
  const rows = PARTS.map(([part, name]) => [
    name,
    ...[PUBLISHED_SIZES, plain, numbered].map((of) => String(of[part])),
  ]);
  return [
    "## Table 1: sizes, in bytes",
    markdownTable([["", "Published", "The same receipt here", "As a notary makes it"], ...rows]),
    `A notary adds milliseconds, \`sello.stream\` and \`sello.seq\`. The published proof is a mock's unkeyed hash. Ours is an audit path in a log of ${LOG_RECEIPTS.toLocaleString("en")} receipts, with the signed and cosigned checkpoint.`,
  ];
}

function latency(series: readonly Series[]): string[] {
  const hasPeer = series.every(({ peer }) => peer);
  const cell = (figures: object = {}): string =>
    Object.values(figures)
      .map((ms) => ms.toFixed(3))
      .join(" / ");
  const rows = OPERATIONS.flatMap(([operation, name]) =>
    series.map(({ n, runs, ours, peer }) => [
      name,
      `${n} × ${runs}`,
      cell(PUBLISHED_LATENCY[operation][n]),
      ...(hasPeer ? [cell(peer?.[operation])] : []),
      cell(ours[operation]),
    ]),
  );
  return [
    "## Table 2: latency, in milliseconds",
    "Each cell is p50 / p95 / p99, or the mean for a batch, and is the median across runs. Our percentiles are by nearest rank, and the reference's are interpolated.",
    markdownTable([
      ["", "N × runs", "Published", ...(hasPeer ? ["Reference, here"] : []), "sello-receipts"],
      ...rows,
    ]),
    "![Median latency of each operation](latency.svg)",
  ];
}

function chart({ n, ours, peer }: Series): string {
  const median = (figures: object): number => Object.values(figures)[0];
  return barChart(
    `Median milliseconds a receipt, at N = ${n}`,
    OPERATIONS.map(([operation, title]) => ({
      title,
      bars: [
        { label: "Published (another machine)", ms: PUBLISHED_LATENCY[operation][n]?.[0] as number },
        ...(peer ? [{ label: "Reference implementation, here", ms: median(peer[operation]) }] : []),
        { label: "sello-receipts", ms: median(ours[operation]), isOurs: true },
      ],
    })),
  );
}

function properties(): string[] {
  const tests = runPropertyTests();
  const ours = ["P1", "P2", "P3", "P4"].map((property) => {
    const own = tests.filter(({ title }) => title.startsWith(property));
    return own.length > 0 && own.every(({ passed }) => passed) ? "yes" : "no";
  });
  return [
    "## Table 3: properties",
    `P1 is signing by the receiver, P2 encryption to the owner, P3 a public witnessed log, and P4 discovery by the owner. The other rows are the paper's judgement. The last comes from running [these tests](../${PROPERTY_TESTS}):`,
    tests.map(({ title, passed }) => `- ${title}${passed ? "" : " (**failed**)"}`).join("\n"),
    markdownTable([
      ["System", "P1", "P2", "P3", "P4"],
      ...PUBLISHED_PROPERTIES,
      ["**sello-receipts**", ...ours],
    ]),
  ];
}
