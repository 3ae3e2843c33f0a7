import { toText } from "../../crypto/bytes.ts";
import { expected } from "../../error.ts";
import { ConariumError, EXIT_CODES } from "../failure.ts";
import { esploraBlocks } from "./blocks.ts";
import { calendarList, extend, fetchUpgrade } from "./calendar.ts";
import { PUBLIC_UPGRADE_CALENDARS } from "./defaults.ts";
import { judgeProof, openRow } from "./judge.ts";
import { attestationsOf, type Proof } from "./proof.ts";
import { encodeProof } from "./proof-bytes.ts";
import { type AnchorRow, damageOf, editSidecar, readSidecar } from "./sidecar.ts";

/** A real proof has one for each calendar. */
const MAX_REQUESTS_PER_PROOF = 64;

export interface UpgradeOptions {
  /** The allow-list: a calendar that a proof names is asked only if it is one of these. Default: the public four. */
  calendars?: readonly string[];
  /** Esplora servers, which must all agree. By default, blockstream.info. */
  blockSource?: readonly string[];
  /** For each request. Default: 15 s. */
  timeoutMs?: number;
}

export interface RowUpgrade {
  seq: number;
  hash: string;
  /** `confirmed` was in Bitcoin before this run, by its row's word. Only `upgraded` changes the row. */
  outcome: "upgraded" | "confirmed" | "pending" | "unchecked" | "invalid";
  bitcoinBlock: number | null;
  problems: string[];
}

export interface UpgradeResult {
  ok: boolean;
  /** 14 if a row is invalid, or else 20 if a line is no row, or else 15 if a row is unchecked. */
  code: number;
  sidecar: string;
  rows: RowUpgrade[];
  warnings: string[];
}

/**
 * Completes a sidecar's pending proofs. A calendar's answer is stored only once the block source
 * agrees with it. Each row is saved as it is upgraded, and no failure of one holds up the others.
 */
export async function upgradeSidecar(path: string, options: UpgradeOptions = {}): Promise<UpgradeResult> {
  const allowed = calendarList(options.calendars ?? PUBLIC_UPGRADE_CALENDARS);
  const blocks = esploraBlocks(options.blockSource, options.timeoutMs);
  // So that a calendar that hangs costs one timeout, and not one for each row.
  const unreachable = new Map<string, string>();
  const sidecar = await readSidecar(path);
  if (!sidecar.exists) throw new ConariumError("cannot-begin", `there is no sidecar at ${path}`);
  if (sidecar.rows.length === 0)
    throw new ConariumError("cannot-begin", `${path} holds no stamp; name a sidecar, <file>.anchors.jsonl`);

  /** Undefined for "not yet". */
  async function confirmation(url: string, message: Uint8Array): Promise<Proof["root"] | undefined> {
    const calendar = allowed.find((known) => known === url.replace(/\/$/, ""));
    if (!calendar) throw new ConariumError("anchor-unchecked", "it is not on the allow-list (--calendar)");
    const earlier = unreachable.get(calendar);
    if (earlier) throw new ConariumError("anchor-unchecked", earlier);
    const reply = await fetchUpgrade(calendar, message, options.timeoutMs).catch((thrown) => {
      if (expected(thrown).code === "unreachable")
        unreachable.set(calendar, "it could not be reached earlier");
      throw thrown;
    });
    return reply && (await judgeProof(reply, blocks)).state === "bitcoin" ? reply : undefined;
  }

  async function complete(stored: Proof, problems: string[]): Promise<{ proof: Proof; waiting: boolean }> {
    const pending = attestationsOf(stored.root, "pending");
    if (pending.length > MAX_REQUESTS_PER_PROOF)
      throw new ConariumError(
        "anchor-unchecked",
        `the proof names more than ${MAX_REQUESTS_PER_PROOF} calendars`,
      );
    const replies = await Promise.all(
      pending.map(({ url, message }) => confirmation(url, message).catch(expected)),
    );
    let proof = stored;
    for (const [at, reply] of replies.entries()) {
      try {
        if (reply instanceof Error) throw reply;
        if (!reply) continue;
        // Replies that are each sound may pass a limit together.
        const extended = extend(proof, reply);
        await judgeProof(extended.root, blocks);
        proof = extended;
      } catch (thrown) {
        problems.push(`calendar ${pending[at]?.url}: ${expected(thrown).message}`);
      }
    }
    return { proof, waiting: replies.includes(undefined) };
  }

  async function upgradeRow(row: AnchorRow): Promise<RowUpgrade> {
    const problems: string[] = [];
    const report = (outcome: RowUpgrade["outcome"], bitcoinBlock: number | null = null): RowUpgrade => ({
      seq: row.seq,
      hash: row.hash,
      outcome,
      bitcoinBlock,
      problems,
    });
    try {
      const stored = openRow(row, row.hash);
      if (row.state === "bitcoin") return report("confirmed", row.bitcoinBlock);
      const { proof, waiting } = await complete(stored, problems);
      const standing = await judgeProof(proof.root, blocks);
      // While one calendar says "not yet", another's failure is only a warning.
      if (standing.state === "pending") return report(waiting ? "pending" : "unchecked");
      await save(path, row, proof, standing.bitcoinBlock);
      return report("upgraded", standing.bitcoinBlock);
    } catch (thrown) {
      if (!(thrown instanceof ConariumError) || thrown.code === "cannot-begin") throw thrown;
      problems.push(thrown.message);
      return report(thrown.code === "anchor-invalid" ? "invalid" : "unchecked");
    }
  }

  const rows: RowUpgrade[] = [];
  for (const { row } of sidecar.rows) rows.push(await upgradeRow(row));
  const code = exitCode(rows, sidecar.damaged.length > 0);
  return { ok: code === 0, code, sidecar: path, rows, warnings: damageOf(sidecar) };
}

/** The row is found again under the lock: rows may have been added, or this one upgraded, since it was read. */
function save(path: string, { hash, ots }: AnchorRow, proof: Proof, bitcoinBlock: number): Promise<void> {
  const upgrade = {
    ots: toText(encodeProof(proof), "base64"),
    state: "bitcoin",
    upgradedAt: new Date().toISOString(),
  };
  return editSidecar(path, ({ rows, lines }) => {
    for (const { row, line } of rows)
      if (row.hash === hash && row.ots === ots && row.state === "pending")
        lines[line - 1] = JSON.stringify({ ...row, ...upgrade, bitcoinBlock });
  });
}

function exitCode(rows: RowUpgrade[], damaged: boolean): number {
  if (rows.some(({ outcome }) => outcome === "invalid")) return EXIT_CODES["anchor-invalid"];
  if (damaged) return EXIT_CODES["input-invalid"];
  return rows.some(({ outcome }) => outcome === "unchecked") ? EXIT_CODES["anchor-unchecked"] : 0;
}
