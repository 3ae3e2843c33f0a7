import { toText } from "../../crypto/bytes.ts";
import { expected } from "../../error.ts";
import { ConariumError } from "../failure.ts";
import { calendarList, submitDigest } from "./calendar.ts";
import { PUBLIC_CALENDARS } from "./defaults.ts";
import { hashFile } from "./file-hash.ts";
import { openRow } from "./judge.ts";
import { attestationsOf } from "./proof.ts";
import { encodeProof } from "./proof-bytes.ts";
import {
  ANCHOR_LOG,
  type AnchorRow,
  damageOf,
  editSidecar,
  readSidecar,
  type Sidecar,
  sidecarOf,
} from "./sidecar.ts";

export interface StampOptions {
  /** Where to submit. Two must answer, unless only one is named. Default: the public four. */
  calendars?: readonly string[];
  /** Default: `<file>.anchors.jsonl`. */
  sidecar?: string;
  /** For each calendar. Default: 15 s. */
  timeoutMs?: number;
}

export interface Stamp {
  ok: true;
  code: 0;
  sidecar: string;
  seq: number;
  hash: string;
  /** `bitcoin` if the sidecar had a confirmed stamp of this hash, and so none was added. */
  state: AnchorRow["state"];
  /** Those that the proof names, which an upgrade must be allowed to ask. */
  calendars: string[];
  warnings: string[];
}

/** A document's rows are numbered from 1. The row of a chain's head has that receipt's seq. */
type Subject = { hash: string } & ({ document: string } | { seq: number });

/** Stamps a file's exact bytes, of any length. Only a salted hash of its digest leaves the machine. */
export async function stampDocument(file: string, options: StampOptions = {}): Promise<Stamp> {
  const hash = await hashFile(file);
  return stampHash({ hash, document: file }, options.sidecar ?? sidecarOf(file), options);
}

export async function stampHash(subject: Subject, path: string, options: StampOptions): Promise<Stamp> {
  const { hash } = subject;
  const calendars = calendarList(options.calendars ?? PUBLIC_CALENDARS);
  const before = await readSidecar(path);
  refuseOtherFile(before);
  const result = ({ seq, state }: AnchorRow): Omit<Stamp, "calendars" | "warnings"> => ({
    ok: true,
    code: 0,
    sidecar: path,
    seq,
    hash,
    state,
  });
  // Verifiers take a hash's last row, so a new stamp would hide a confirmed one behind a later time.
  const last = before.rows.findLast(({ row }) => row.hash === hash)?.row;
  if (last?.state === "bitcoin" && isSound(last)) return { ...result(last), calendars: [], warnings: [] };

  const digest = Buffer.from(hash.slice("sha256:".length), "hex");
  const submittedAt = new Date().toISOString();
  const { proof, warnings } = await submitDigest(digest, calendars, options.timeoutMs);
  // If the process dies here, the calendars hold a commitment that nobody will ask for: stamp again.
  const row = await editSidecar(path, ({ rows, lines }) => {
    const added: AnchorRow = {
      seq: "seq" in subject ? subject.seq : rows.reduce((most, { row }) => Math.max(most, row.seq), 0) + 1,
      hash,
      log: ANCHOR_LOG,
      ots: toText(encodeProof(proof), "base64"),
      state: "pending",
      submittedAt,
      upgradedAt: null,
      bitcoinBlock: null,
      document: "document" in subject ? subject.document : undefined,
    };
    lines.push(JSON.stringify(added));
    return added;
  });
  const named = new Set(attestationsOf(proof.root, "pending").map(({ url }) => url));
  return { ...result(row), calendars: [...named], warnings: [...warnings, ...damageOf(before)] };
}

/** A mistyped `--sidecar` must not add a row to a document or a chain. A first row that was torn may stay. */
function refuseOtherFile({ path, rows, lines, damaged }: Sidecar): void {
  const isTorn = (line: number): boolean =>
    '{"seq":'.startsWith((lines[line - 1] as string).trim().slice(0, 7));
  if (rows.length === 0 && (damaged.length > 1 || !damaged.every(isTorn)))
    throw new ConariumError("cannot-begin", `${path} is not a sidecar, and was left alone; name another`);
}

function isSound(row: AnchorRow): boolean {
  try {
    openRow(row, row.hash);
    return true;
  } catch (thrown) {
    expected(thrown);
    return false;
  }
}
