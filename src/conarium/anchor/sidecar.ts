import { readFileSync, writeFileSync } from "node:fs";
import { z } from "zod";
import { expected } from "../../error.ts";
import { readText } from "../../io/files.ts";
import { ConariumError } from "../failure.ts";
import { openFileLock } from "../file-lock.ts";
import { parseJson } from "../json.ts";
import { HASH_TEXT } from "../receipt.ts";

export const ANCHOR_LOG = "opentimestamps";
/** Some 20,000 confirmed stamps. */
const MAX_SIDECAR_BYTES = 128 * 1024 * 1024;
const MAX_SIDECAR_LINES = 200_000;

const rowSchema = z.looseObject({
  seq: z.int(),
  hash: z.string().regex(HASH_TEXT),
  log: z.literal(ANCHOR_LOG),
  /** The proof, in base64. */
  ots: z.string(),
  state: z.enum(["pending", "bitcoin"]),
  bitcoinBlock: z.int().nullish(),
  /** Absent from the stamp of a chain's head, whose `seq` is the receipt's. */
  document: z.string().nullish(),
});

/** One stamp. Members that nothing here reads, such as `submittedAt`, are kept. */
export type AnchorRow = z.infer<typeof rowSchema>;

export interface Sidecar {
  path: string;
  exists: boolean;
  /** The file's text. An edit changes only the lines that it must. */
  lines: string[];
  /** In order, each with its line's number, from 1. */
  rows: { row: AnchorRow; line: number }[];
  /** The lines that are not rows, such as one torn by another tool's crash. */
  damaged: number[];
}

export function sidecarOf(file: string): string {
  return `${file}.anchors.jsonl`;
}

/** A sidecar that is not there has no rows. */
export async function readSidecar(path: string): Promise<Sidecar> {
  const text = await readText(path, { what: "sidecar", maxBytes: MAX_SIDECAR_BYTES }).catch((thrown) => {
    if (expected(thrown).code !== "file-missing") throw thrown;
    return undefined;
  });
  return parseSidecar(path, text);
}

function parseSidecar(path: string, text: string | undefined): Sidecar {
  const lines = text ? text.replace(/\n$/, "").split("\n", MAX_SIDECAR_LINES + 1) : [];
  if (lines.length > MAX_SIDECAR_LINES) throw full(path);
  const sidecar: Sidecar = { path, exists: text !== undefined, lines, rows: [], damaged: [] };
  for (const [at, line] of lines.entries()) {
    if (line.trim() === "") continue;
    const row = parseRow(line.trim());
    if (row) sidecar.rows.push({ row, line: at + 1 });
    else sidecar.damaged.push(at + 1);
  }
  return sidecar;
}

/**
 * Lets `edit` change the lines of a sidecar that `readSidecar` has accepted, as they now stand, while
 * no other `sello` does. The file is replaced whole, so a crash leaves the old rows or the new.
 */
export async function editSidecar<T>(path: string, edit: (sidecar: Sidecar) => T): Promise<T> {
  const lock = await openFileLock(path, 0o644);
  return lock
    .hold(() => {
      const sidecar = parseSidecar(path, new TextDecoder().decode(readFileSync(lock.path)));
      const result = edit(sidecar);
      const text = `${sidecar.lines.join("\n")}\n`;
      if (sidecar.lines.length > MAX_SIDECAR_LINES || Buffer.byteLength(text) > MAX_SIDECAR_BYTES)
        throw full(path);
      lock.replace((draft) => writeFileSync(draft, text, { flush: true }));
      return result;
    })
    .finally(lock.close);
}

/** A sentence on a sidecar's damaged lines, or none. */
export function damageOf({ path, damaged }: Sidecar): string[] {
  const others = damaged.length > 1 ? `, nor are ${damaged.length - 1} more` : "";
  return damaged.length === 0 ? [] : [`${path} line ${damaged[0]} is not a stamp${others}`];
}

/** Why a sidecar gave no row for a hash. */
export function noRowFor(hash: string, sidecar: Sidecar): string {
  if (!sidecar.exists) return `there is no sidecar at ${sidecar.path}`;
  return [`${sidecar.path} has no stamp of ${hash}`, ...damageOf(sidecar)].join("; ");
}

function parseRow(line: string): AnchorRow | undefined {
  try {
    const value = parseJson(line, "the row");
    // The parsed value, and not the schema's copy, has its members in their order.
    return rowSchema.safeParse(value).success ? (value as AnchorRow) : undefined;
  } catch (thrown) {
    expected(thrown);
    return undefined;
  }
}

function full(path: string): ConariumError {
  const limits = `${MAX_SIDECAR_LINES} lines and ${MAX_SIDECAR_BYTES} bytes`;
  return new ConariumError(
    "cannot-begin",
    `${path} would pass a sidecar's limits of ${limits}; start another`,
  );
}
