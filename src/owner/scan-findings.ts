import type { AgentEvent, Finding, LogReport } from "./report.ts";
import type { Scan } from "./scan.ts";

const MAX_TOKENS_NAMED = 5;

/**
 * What keeps a scan's silence from meaning that nothing happened.
 *
 * @param scans In the order of `logs`.
 * @param setAside Given if the owner named the services, so that unknown keys are only counted.
 */
export function scanFindings(
  scans: readonly Scan[],
  logs: readonly LogReport[],
  setAside?: (entries: number) => void,
): Finding[] {
  const findings: Finding[] = [];
  for (const [i, scan] of scans.entries()) {
    const { entries, names } = scan.unknownKids();
    if (entries === 0) continue;
    const log = logs[i]?.url;
    const message = `${entries} of the entries of ${log} could not be tried, since their keys are in no registry (${names}); add the registry that has them, or name your services with --expect`;
    if (setAside) setAside(entries);
    else findings.push({ code: "kid-unknown", severity: "unchecked", log, message });
  }
  if (scans.some(({ receipts }) => receipts > 0) && scans.every(({ found }) => found.size === 0)) {
    const message =
      "the owner key opened none of the receipts that were scanned; if your agents have acted, this is not the key that their tokens name";
    findings.push({ code: "nothing-opened", severity: "unchecked", message });
  }
  return findings;
}

export function unknownTokens(events: readonly AgentEvent[]): Finding[] {
  const references = new Set<string>();
  for (const { flags, tokenReference } of events)
    if (flags.includes("unknown-token")) references.add(tokenReference);
  if (references.size === 0) return [];
  const named = [...references].slice(0, MAX_TOKENS_NAMED).map((reference) => reference.slice(0, 8));
  const more = references.size > named.length ? ` and ${references.size - named.length} more` : "";
  const message = `the scan found receipts under ${references.size > 1 ? "tokens" : "a token"} that you did not give (${named.join(", ")}${more}); either your list is short, or someone else has tokens that name your key`;
  return [{ code: "token-unknown", severity: "found", message }];
}
