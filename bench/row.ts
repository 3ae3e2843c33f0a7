/** One measured figure. A benchmark script prints a list of these as JSON. */
export interface Row {
  name: string;
  value: number;
  unit: string;
  /** What it is held against, measured in the same run. */
  baseline?: { name: string; value: number };
  /** `ratio` is how many times better than the baseline it must be; the others bound the value itself. */
  target?: { ratio: number } | { atMost: number } | { atLeast: number };
}

/** How many times better than its baseline the figure is. A rate is better high, and all else low. */
export function ratioOf({ value, unit, baseline }: Row): number | undefined {
  return baseline && (unit.endsWith("/s") ? value / baseline.value : baseline.value / value);
}

export function formatNumber(value: number): string {
  return value.toLocaleString("en", { maximumSignificantDigits: 3 });
}

export function markdownTable(rows: readonly (readonly string[])[]): string {
  const [head = [], ...body] = rows;
  return [head, head.map(() => "---"), ...body].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

export function rowsTable(rows: readonly Row[]): string {
  return markdownTable([["", "Measured", "Against", "Ratio", "Target"], ...rows.map(cellsOf)]);
}

function cellsOf(row: Row): string[] {
  const { name, value, unit, baseline } = row;
  const amount = (number: number): string =>
    `${formatNumber(number)}${unit.startsWith("/") ? "" : " "}${unit}`;
  const ratio = ratioOf(row);
  return [
    name,
    amount(value),
    baseline ? `${baseline.name}: ${amount(baseline.value)}` : "",
    ratio ? `${ratio.toFixed(2)}x` : "",
    verdictOf(row, amount),
  ];
}

function verdictOf(row: Row, amount: (number: number) => string): string {
  const { target, value } = row;
  const judged = (goal: string, isMet: boolean): string => `${goal}: ${isMet ? "met" : "**missed**"}`;
  if (!target) return "";
  if ("atMost" in target) return judged(`at most ${amount(target.atMost)}`, value <= target.atMost);
  if ("atLeast" in target) return judged(`at least ${amount(target.atLeast)}`, value >= target.atLeast);
  const ratio = ratioOf(row);
  return ratio === undefined
    ? `${target.ratio}x: needs a peer`
    : judged(`${target.ratio}x`, ratio >= target.ratio);
}
