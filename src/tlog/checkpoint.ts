import { fromText, toText } from "../crypto/bytes.ts";
import { SelloError } from "../error.ts";
import { HASH_BYTES, type TreeHead } from "./merkle.ts";
import { type Note, parseNote, verifyNote } from "./note.ts";
import type { NoteKey } from "./note-key.ts";

interface Checkpoint extends TreeHead {
  origin: string;
}

/** A checkpoint that its log has signed. Its cosignatures have not been checked. */
export interface SignedCheckpoint extends Checkpoint, Note {
  /** The whole signed note, as received. */
  note: string;
}

/** The text that a log signs. It never has extension lines, which witnesses drop or refuse. */
export function formatCheckpoint({ origin, size, root }: Checkpoint): string {
  return `${origin}\n${size}\n${toText(root, "base64")}\n`;
}

export function parseCheckpoint(text: string): Checkpoint {
  const [origin, sizeText = "", rootText = "", ...extensions] = text.slice(0, -1).split("\n");
  const size = parseDecimal(sizeText);
  const root = fromText(rootText, "base64");
  if (
    !text.endsWith("\n") ||
    !origin ||
    size === undefined ||
    root?.length !== HASH_BYTES ||
    extensions.includes("")
  ) {
    throw new SelloError(
      "checkpoint-malformed",
      "a checkpoint is an origin, a size and a root hash, a line each",
    );
  }
  return { origin, size, root };
}

/** A size or an index as C2SP writes it, with no sign and no leading zero. */
export function parseDecimal(text: string): number | undefined {
  return /^(0|[1-9]\d{0,15})$/.test(text) && Number.isSafeInteger(Number(text)) ? Number(text) : undefined;
}

/** Opens a checkpoint that must come from this one log: its origin, under its key. */
export function verifyCheckpoint(note: string, logKey: NoteKey): SignedCheckpoint {
  const parsed = parseNote(note);
  const checkpoint = parseCheckpoint(parsed.text);
  if (checkpoint.origin !== logKey.name) {
    const origin = JSON.stringify(checkpoint.origin.slice(0, 200));
    throw new SelloError("checkpoint-wrong-log", `the checkpoint is of ${origin}, not of ${logKey.name}`);
  }
  if (!verifyNote(parsed, logKey)) {
    throw new SelloError(
      "checkpoint-unsigned",
      `the checkpoint is not signed by the trusted key of ${logKey.name}`,
    );
  }
  return { ...checkpoint, ...parsed, note };
}
