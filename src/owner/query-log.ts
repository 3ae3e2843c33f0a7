import type { LogApi } from "../client/log-api.ts";
import { lookUp } from "../client/lookup.ts";
import { toHex } from "../crypto/bytes.ts";
import { expected } from "../error.ts";
import { formatTimestamp } from "../receipt/timestamp.ts";
import type { TreeHead } from "../tlog/merkle.ts";
import type { TrustedLog } from "../tlog/policy.ts";
import { quorumsIntersect } from "../tlog/quorum.ts";
import type { WitnessedCheckpoint } from "../tlog/witnessed.ts";
import { checkPlacement, checkReceipt, type Trust } from "./check-receipt.ts";
import { REVOCATION_UNCHECKED } from "./check-revocation.ts";
import { checkFreshness, recallHistory } from "./history.ts";
import type { OwnerMemory } from "./memory.ts";
import type { Completeness, Finding, LogReport } from "./report.ts";
import { witnessedInTime } from "./revocation.ts";
import type { Tally } from "./tally.ts";

const CONCURRENT_LOOKUPS = 4;

export interface LogSource {
  log: TrustedLog;
  api: LogApi;
  /** Set for a retired log: its last checkpoint. */
  final?: TreeHead;
}

/** What one run shares between its logs. */
export interface Run extends Trust {
  references: readonly Uint8Array[];
  /** If set, entries of any other service are only counted. */
  services?: readonly string[];
  memory: OwnerMemory;
  tally: Tally;
  now(): number;
}

/** Looks every reference up in one log, checks each entry into the tally, and says how complete that was. */
export async function queryLog({ log, api, final }: LogSource, run: Run): Promise<LogReport> {
  const { tally, registry, services } = run;
  const history = recallHistory(log, api, run.memory);
  const served = new Set<WitnessedCheckpoint>();
  let isWhole = true;
  let hasFailed = false;
  const spoil = (finding: Finding): void => {
    isWhole = false;
    tally.find({ ...finding, log: log.url });
  };

  async function readReference(reference: Uint8Array): Promise<void> {
    const { checkpoint, lastTime = Infinity, pages, faults } = await lookUp(api, log, reference);
    served.add(checkpoint);
    const stale = checkFreshness(checkpoint, log, run.now(), final);
    if (stale) spoil(stale);
    const inTime = witnessedInTime(checkpoint, { log, api, history, onFinding: spoil });
    let previousTime = 0;
    try {
      for await (const page of pages) {
        for (const found of page) {
          const { index } = found;
          // The log owed us this leaf, and gave something else.
          if (!found.included) isWhole = false;
          try {
            const placed = checkPlacement(found, log.url, reference);
            if (placed.integratedTime < previousTime || placed.integratedTime > lastTime) {
              spoil({
                code: "time-decreased",
                severity: "found",
                message: `the times of ${log.url} run backward at entry ${index}`,
              });
            }
            previousTime = placed.integratedTime;
            const service = registry.signers.get(placed.kid)?.service ?? null;
            if (services && (service === null || !services.includes(service))) tally.countApart(service);
            else tally.receipts.push(await checkReceipt(placed, run, inTime));
          } catch (thrown) {
            const { code, message } = expected(thrown);
            if (code !== REVOCATION_UNCHECKED) tally.reject({ log: log.url, index, code, message });
            else
              spoil({
                code,
                severity: "unchecked",
                message: `entry ${index} of ${log.url} is left out: ${message}`,
              });
          }
        }
      }
    } finally {
      for (const { code, message } of faults.values()) {
        spoil({ code, severity: "found", message: `${message} (token ${toHex(reference).slice(0, 8)})` });
      }
    }
  }

  const waiting = run.references.values();
  async function readWaiting(): Promise<void> {
    for (const reference of waiting) {
      try {
        await readReference(reference);
      } catch (thrown) {
        const { code, message } = expected(thrown);
        spoil({ code, severity: "unchecked", message });
        // A log that is down would make every token wait for its own time-out.
        hasFailed ||= code === "unreachable";
      }
      if (hasFailed) return;
    }
  }
  await Promise.all(run.references.slice(0, CONCURRENT_LOOKUPS).map(readWaiting));

  const checkpoints = [...served];
  for (const finding of await history.settle(checkpoints)) spoil(finding);
  if (checkpoints.length === 0) return uncheckedLog(log.url);
  const oldest = checkpoints.reduce((a, b) => (b.asOf < a.asOf ? b : a));
  return {
    url: log.url,
    completeness: isWhole ? completenessOf(log, checkpoints) : "unknown",
    asOf: formatTimestamp(Math.min(oldest.asOf, run.now())),
    size: oldest.size,
    witnesses: oldest.cosigners,
  };
}

export function uncheckedLog(url: string): LogReport {
  return { url, completeness: "unknown", asOf: null, size: null, witnesses: [] };
}

/** Only auditors vouch for the index, and only quorums that must overlap rule out a second history. */
function completenessOf({ quorum }: TrustedLog, checkpoints: readonly WitnessedCheckpoint[]): Completeness {
  return quorum && quorumsIntersect(quorum) && checkpoints.every(({ audited }) => audited)
    ? "proven"
    : "attested";
}
