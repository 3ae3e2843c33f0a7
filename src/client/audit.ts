import { expected, SelloError } from "../error.ts";
import { type SignedCheckpoint, verifyCheckpoint } from "../tlog/checkpoint.ts";
import { findFork } from "../tlog/fork.ts";
import type { NoteKey } from "../tlog/note-key.ts";
import type { TrustedLog } from "../tlog/policy.ts";
import { LeafFault, Replay, type ReplayedReceipt } from "../tlog/replay.ts";
import { verifyWitnessedCheckpoint } from "../tlog/witnessed.ts";
import type { AuditStore } from "./audit-store.ts";
import { verifiedLeaves } from "./leaf-stream.ts";
import type { TileSource } from "./log-api.ts";
import { tileHashReader } from "./tile-reader.ts";

const SAVE_EVERY_MS = 5000;

export interface AuditOptions {
  source: TileSource;
  /** With a policy's log, its quorum is checked too. */
  log: TrustedLog | { key: NoteKey };
  store: AuditStore;
  /** Verify only that the leaves hash to the signed root, as one can of any tiled log. */
  treeOnly?: boolean;
  /** Hears of every receipt in the log, so the first pass starts at leaf 0 whatever was audited before. */
  onReceipt?: (receipt: ReplayedReceipt) => void;
  onProgress?: (done: number, size: number) => void;
  signal?: AbortSignal;
  now?: () => number;
}

export interface AuditFinding {
  code: string;
  message: string;
  /** Whether the log's own signature shows that it did wrong. Otherwise something could not be checked. */
  proven: boolean;
  /** The first bad leaf. */
  index?: number;
}

export interface AuditReport {
  origin: string;
  /** The log's checkpoint, if its signature held. */
  checkpoint?: SignedCheckpoint;
  /** Present if the policy's quorum cosigned it. */
  witnessed?: { cosigners: string[]; asOf: number };
  /** The leaf at which this pass began. */
  from: number;
  /** How many leaves, from the first, are known to be good. */
  audited: number;
  /** How many of those are receipts. Unknown when only the tree is verified. */
  receipts?: number;
  findings: AuditFinding[];
}

interface Audit {
  /** Audits up to the log's present checkpoint. One pass at a time. */
  pass(): Promise<AuditReport>;
  /** Saves the progress. */
  close(): Promise<void>;
}

/** Replays a log from its tiles, going on from where the store says that the last audit got to. */
export async function openAudit(options: AuditOptions): Promise<Audit> {
  const { source, log, store, treeOnly, onReceipt, onProgress, signal, now = Date.now } = options;
  const saved = await store.load();
  const replay = saved && !onReceipt && !treeOnly ? saved.replay : new Replay();
  let largest = saved?.checkpoint;
  let isSaved = true;
  let savedAt = now();

  async function save(): Promise<void> {
    if (isSaved || !largest) return;
    const furthest = saved && saved.replay.size > replay.size ? saved.replay : replay;
    await store.save({ checkpoint: largest, replay: furthest });
    isSaved = true;
    savedAt = now();
  }

  async function requireOneHistory(smaller: SignedCheckpoint, larger: SignedCheckpoint): Promise<void> {
    const fork = await findFork(smaller, larger, tileHashReader(source, larger.size));
    if (!fork) return;
    const evidence = await store.saveFork(fork);
    throw new SelloError(
      "log-forked",
      `the log signed two histories: checkpoints ${smaller.size} and ${larger.size} conflict; the evidence is in ${evidence}`,
    );
  }

  async function admit(checkpoint: SignedCheckpoint): Promise<void> {
    if (largest && checkpoint.size < largest.size) {
      // A log that went back may no longer have the tiles that would tell a fork from an old copy.
      await requireOneHistory(checkpoint, largest).catch((thrown) => {
        if (expected(thrown).code === "log-forked") throw thrown;
      });
      throw new SelloError(
        "log-rolled-back",
        `the log shows ${checkpoint.size} leaves, but has already shown ${largest.size}; this is an old copy, or the log went back`,
      );
    }
    if (largest) await requireOneHistory(largest, checkpoint);
    if (largest?.size !== checkpoint.size) isSaved = false;
    largest = checkpoint;
  }

  async function read(checkpoint: SignedCheckpoint, report: AuditReport): Promise<void> {
    for await (const { leaves, frontier } of verifiedLeaves(source, checkpoint, replay.frontier)) {
      isSaved = false;
      const time = now();
      // The clock here may be slow, so a leaf is ahead only if the quorum's clocks say so too.
      const latest = Math.max(time, report.witnessed?.asOf ?? 0);
      for (const leaf of treeOnly ? [] : leaves) {
        const receipt = replay.add(leaf, latest);
        if (receipt) onReceipt?.(receipt);
      }
      report.audited = frontier.size;
      onProgress?.(frontier.size, checkpoint.size);
      if (time - savedAt >= SAVE_EVERY_MS) await save();
      if (signal?.aborted)
        throw new SelloError("interrupted", "the audit was stopped; run it again to go on");
    }
    if (!treeOnly) replay.checkEnd();
  }

  return {
    async pass() {
      const report: AuditReport = {
        origin: log.key.name,
        from: replay.size,
        audited: replay.size,
        findings: [],
      };
      try {
        report.checkpoint = verifyCheckpoint(await source.checkpoint(), log.key);
        checkQuorum(report.checkpoint, log, report);
        await admit(report.checkpoint);
        await read(report.checkpoint, report);
      } catch (thrown) {
        const finding = findingOf(expected(thrown));
        // One clock proves nothing.
        if (finding.code === "time-ahead" && !report.witnessed) finding.proven = false;
        report.findings.unshift(finding);
      }
      if (now() - savedAt >= SAVE_EVERY_MS) await save();
      return treeOnly ? report : { ...report, audited: replay.size, receipts: replay.receipts };
    },
    close: save,
  };
}

/** A missing quorum does not stop the audit: the log's signature alone makes it answer for each leaf. */
function checkQuorum({ note }: SignedCheckpoint, log: AuditOptions["log"], report: AuditReport): void {
  if (!("quorum" in log && log.quorum)) return;
  try {
    const { cosigners, asOf } = verifyWitnessedCheckpoint(note, log);
    report.witnessed = { cosigners, asOf };
  } catch (thrown) {
    report.findings.push(findingOf(expected(thrown)));
  }
}

function findingOf(error: SelloError): AuditFinding {
  const { code, message } = error;
  if (!(error instanceof LeafFault)) return { code, message, proven: code === "log-forked" };
  if (error.index > 0 || (code !== "leaf-malformed" && code !== "time-invalid"))
    return { code, message, proven: true, index: error.index };
  return {
    code: "not-a-sello-log",
    message: "this is a tiled log, but its first leaf is not Sello's; --tree-only verifies its tree alone",
    proven: false,
  };
}
