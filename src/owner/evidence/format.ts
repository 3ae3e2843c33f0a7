import { z } from "zod";
import { bytes, count, hashes } from "../../client/wire.ts";
import { toText, utf8 } from "../../crypto/bytes.ts";
import { SelloError } from "../../error.ts";
import { MAX_EVIDENCE_BYTES, MAX_EVIDENCE_RECEIPTS } from "../../limits.ts";

const EVIDENCE_FORMAT = "sello-evidence/1";

/** Where a receipt is. People write it `LOG#INDEX`. */
export interface Place {
  log: string;
  index: number;
}

export interface Inclusion {
  /** A position in the file's `checkpoints`. */
  checkpoint: number;
  /** The leaf's RFC 6962 audit path. */
  hashes: Uint8Array[];
}

export interface Exhibit extends Place {
  leaf: Uint8Array;
  /** The HPKE shared secret of this one receipt. */
  secret: Uint8Array;
  /** Under the log's newest checkpoint when the file was made. */
  latest: Inclusion;
  /** Under the first checkpoint that the log kept of it, which outlasts a later revocation of its key. */
  earliest?: Inclusion;
}

/** An evidence file's contents, none of which has been checked. */
export interface Evidence {
  /** Signed notes, each stored once. */
  checkpoints: string[];
  receipts: Exhibit[];
}

const inclusion = z.strictObject({ checkpoint: count, hashes });
const evidenceJson = z.strictObject({
  format: z.literal(EVIDENCE_FORMAT),
  checkpoints: z.array(z.string()),
  receipts: z
    .array(
      z.strictObject({
        log: z.string().max(2048),
        index: count,
        leaf: bytes,
        secret: bytes.refine(({ length }) => length === 32, "expected 32 bytes"),
        latest: inclusion,
        earliest: inclusion.optional(),
      }),
    )
    .min(1, "it holds no receipt"),
});

export function placeName({ log, index }: Place): string {
  return `${log}#${index}`;
}

export function encodeEvidence(evidence: Evidence): Uint8Array<ArrayBuffer> {
  const json = evidenceJson.encode({ format: EVIDENCE_FORMAT, ...evidence });
  return utf8(`${JSON.stringify(json, null, 2)}\n`) as Uint8Array<ArrayBuffer>;
}

export function parseEvidence(file: Uint8Array): Evidence {
  if (file.length > MAX_EVIDENCE_BYTES) throw tooLarge(`${MAX_EVIDENCE_BYTES} bytes`);
  let json: { format?: unknown; receipts?: unknown; checkpoints?: unknown } | null;
  try {
    json = JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(file));
  } catch {
    throw malformed("is not JSON in UTF-8; it may have been cut short, or saved in another encoding");
  }
  if (typeof json?.format !== "string" || !json.format.startsWith("sello-evidence/"))
    throw malformed('was not written by "sello evidence"');
  if (json.format !== EVIDENCE_FORMAT) {
    const message = `the evidence has the format ${json.format.slice(0, 40)}, and this version reads ${EVIDENCE_FORMAT}; upgrade sello-receipts`;
    throw new SelloError("evidence-version", message);
  }
  if (Array.isArray(json.receipts)) checkReceiptCount(json.receipts.length);
  if (Array.isArray(json.checkpoints) && json.checkpoints.length > 2 * MAX_EVIDENCE_RECEIPTS)
    throw tooLarge(`${2 * MAX_EVIDENCE_RECEIPTS} checkpoints`);

  const { data, error } = evidenceJson.safeParse(json);
  if (error) {
    const [issue] = error.issues;
    throw malformed(`is wrong at "${issue?.path.join(".")}": ${issue?.message.slice(0, 200)}`);
  }
  // One payment must not pass for two.
  if (new Set(data.receipts.map(placeName)).size < data.receipts.length)
    throw malformed("holds a receipt twice");
  for (const { latest, earliest = latest } of data.receipts) {
    if (Math.max(latest.checkpoint, earliest.checkpoint) >= data.checkpoints.length)
      throw malformed("lacks a checkpoint that a receipt refers to");
  }
  return data;
}

export function checkReceiptCount(receipts: number): void {
  if (receipts > MAX_EVIDENCE_RECEIPTS) throw tooLarge(`${MAX_EVIDENCE_RECEIPTS} receipts`);
}

/** The receipt's proof as a C2SP `.tlog-proof`. Its `extra` line is the leaf, and it holds no secret. */
export function tlogProof(
  { index, leaf, latest, earliest = latest }: Exhibit,
  { checkpoints }: Evidence,
): string {
  return [
    "c2sp.org/tlog-proof@v1",
    `extra ${toText(leaf, "base64")}`,
    `index ${index}`,
    ...earliest.hashes.map((hash) => toText(hash, "base64")),
    "",
    checkpoints[earliest.checkpoint],
  ].join("\n");
}

function tooLarge(limit: string): SelloError {
  return new SelloError(
    "evidence-too-large",
    `one evidence file holds at most ${limit}; make several, of fewer receipts`,
  );
}

function malformed(problem: string): SelloError {
  return new SelloError("evidence-malformed", `the evidence file ${problem}`);
}
