import { counted, roughly, toSeconds } from "../display.ts";
import { groupBy } from "./group-by.ts";
import type { AnchorReport } from "./report.ts";

/** A line for each anchor over all of the owner's tokens, and another if it also beats for tokens that do not name it. */
export function describeAnchors(reports: readonly AnchorReport[] = []): string[] {
  return groupBy(reports, ({ service, named }) => `${named} ${service}`).map(describeAnchor);
}

function describeAnchor(reports: readonly AnchorReport[]): string {
  const sum = (part: "count" | "delayed"): number => reports.reduce((total, each) => total + each[part], 0);
  const last = reports.reduce((latest, each) => (each.last && each.last > latest ? each.last : latest), "");
  const delay = reports.reduce((longest, each) => Math.max(longest, each.longestDelayMs), 0);
  return [
    `${reports[0]?.service}: ${counted(sum("count"), "heartbeat")} for ${counted(reports.length, "token")}`,
    last && `, the last at ${toSeconds(last)}`,
    delay > 0 && `; ${sum("delayed").toLocaleString("en")} reached a log late, by up to ${roughly(delay)}`,
    reports.some(({ named }) => !named) && "; on its own word, as no token that you gave names it for them",
  ]
    .filter(Boolean)
    .join("");
}
