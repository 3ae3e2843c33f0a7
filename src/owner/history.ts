import type { TileSource } from "../client/log-api.ts";
import { tileHashReader } from "../client/tile-reader.ts";
import { equalBytes } from "../crypto/bytes.ts";
import { expected, messageOf } from "../error.ts";
import { formatTimestamp } from "../receipt/timestamp.ts";
import type { SignedCheckpoint } from "../tlog/checkpoint.ts";
import { findFork } from "../tlog/fork.ts";
import type { TreeHead } from "../tlog/merkle.ts";
import type { TrustedLog } from "../tlog/policy.ts";
import type { WitnessedCheckpoint } from "../tlog/witnessed.ts";
import { MAX_CLOCK_SKEW_MS } from "./check-revocation.ts";
import type { OwnerMemory } from "./memory.ts";
import type { Finding } from "./report.ts";

/** An idle log is cosigned again every minute. */
const STALE_MS = 10 * 60_000;

/** @param final The last checkpoint of a retired log, which cannot go stale. */
export function checkFreshness(
  checkpoint: WitnessedCheckpoint,
  log: TrustedLog,
  now: number,
  final?: TreeHead,
): Finding | undefined {
  const unchecked = (code: string, problem: string): Finding => ({
    code,
    severity: "unchecked",
    log: log.url,
    message: `${log.url} was last witnessed at ${formatTimestamp(Math.min(checkpoint.asOf, 8e15))}, ${problem}`,
  });
  if (checkpoint.asOf > now + MAX_CLOCK_SKEW_MS) {
    return unchecked("checkpoint-from-future", "which has not come yet; check this machine's clock");
  }
  if (
    now - checkpoint.asOf <= STALE_MS ||
    (final?.size === checkpoint.size && equalBytes(final.root, checkpoint.root))
  )
    return undefined;
  return unchecked(
    "checkpoint-stale",
    `over ${STALE_MS / 60_000} minutes ago; newer receipts may be missing`,
  );
}

export interface History {
  /** The largest checkpoint that the log had served before. */
  remembered: SignedCheckpoint | undefined;
  /** Checks that two of the log's checkpoints are of one history. A fork's evidence is saved. */
  compare(a: SignedCheckpoint, b: SignedCheckpoint): Promise<Finding | undefined>;
  /**
   * Holds all that the log served in this run against what it served before, and remembers the largest.
   * If it finds nothing, the remembered checkpoint now covers them all.
   */
  settle(served: readonly SignedCheckpoint[]): Promise<Finding[]>;
}

/** Call this before asking the log anything: what another run remembers later may rightly be ahead of our answers. */
export function recallHistory(log: TrustedLog, tiles: TileSource, memory: OwnerMemory): History {
  const remembered = memory.checkpoint(log);
  /** Shown to be extended by a larger one, which stands for them in a later `settle`. */
  const covered = new Set<SignedCheckpoint>();
  let reader: { size: number; read: ReturnType<typeof tileHashReader> } | undefined;

  async function compare(a: SignedCheckpoint, b: SignedCheckpoint): Promise<Finding | undefined> {
    if (a.text === b.text) return undefined;
    const [smaller, larger] = a.size <= b.size ? [a, b] : [b, a];
    if (reader?.size !== larger.size)
      reader = { size: larger.size, read: tileHashReader(tiles, larger.size) };
    const fork = await findFork(smaller, larger, reader.read).catch(expected);
    if (!fork) return undefined;
    const both = `checkpoints ${smaller.size} and ${larger.size}`;
    if (fork instanceof Error) {
      const message = `${log.url} did not show that its ${both} are of one history: ${fork.message}`;
      return { code: "consistency-unproven", severity: "unchecked", log: log.url, message };
    }
    // A disk that cannot take the proof must not silence the finding.
    let remark = "";
    const evidence = await memory.saveFork(fork).catch((thrown) => {
      remark = `; the proof could not be saved: ${messageOf(thrown)}`;
      return undefined;
    });
    const message = `${log.url} signed two histories: its ${both} conflict${evidence ? `; the proof is in ${evidence}` : remark}`;
    return { code: "log-forked", severity: "found", log: log.url, message, evidence };
  }

  async function settle(served: readonly SignedCheckpoint[]): Promise<Finding[]> {
    const all = [...(remembered ? [remembered] : []), ...served].filter(
      (checkpoint) => !covered.has(checkpoint),
    );
    if (all.length === 0) return [];
    const largest = all.reduce((a, b) => (b.size > a.size ? b : a));
    const findings: Finding[] = [];
    for (const checkpoint of all) {
      const finding = await compare(checkpoint, largest);
      if (finding?.code === "log-forked") return [finding];
      if (finding) findings[0] ??= finding;
    }
    const older = remembered && served.find(({ size }) => size < remembered.size);
    if (older) {
      // A log that lost its tail has no tiles for it, which is this same fault and not a second.
      const message = `${log.url} answered at size ${older.size}, but had reached ${remembered.size} before; newer receipts may be missing`;
      return [{ code: "log-rolled-back", severity: "unchecked", log: log.url, message }];
    }
    if (findings.length > 0) return findings;
    for (const checkpoint of all) if (checkpoint !== largest) covered.add(checkpoint);
    if (largest === remembered) return [];
    return remember(largest).catch((thrown) => {
      const { code, message } = expected(thrown);
      return [{ code, severity: "unchecked", log: log.url, message }];
    });
  }

  async function remember(largest: SignedCheckpoint): Promise<Finding[]> {
    for (let previous = remembered; !memory.advance(log, previous, largest); ) {
      // Another run has moved it on, and the log may have shown that one another history.
      previous = memory.checkpoint(log) as SignedCheckpoint;
      const finding = await compare(previous, largest);
      if (finding) return [finding];
      if (previous.size >= largest.size) break;
    }
    return [];
  }

  return { remembered, compare, settle };
}
