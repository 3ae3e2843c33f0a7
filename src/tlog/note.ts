import { concat, equalBytes, fromText, readU64, toText, u64, utf8 } from "../crypto/bytes.ts";
import { ed25519Verify } from "../crypto/primitives.ts";
import type { SigningKey } from "../crypto/signing-key.ts";
import { SelloError } from "../error.ts";
import { MAX_NOTE_BYTES } from "../limits.ts";
import { isKeyName, type NoteKey, noteKey } from "./note-key.ts";

// C2SP signed notes and cosignatures. A note is its text, a blank line, and signature lines.

const MAX_SIGNATURES = 100;
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the characters that a note forbids
const FORBIDDEN = /[\u0000-\u0009\u000b-\u001f\p{Cs}]/u;

export interface NoteSignature {
  name: string;
  /** The key's ID, then whatever its type signs with. */
  bytes: Uint8Array;
  /** The whole line, with its newline. */
  line: string;
}

/** A well-formed note, none of whose signatures has been checked. */
export interface Note {
  text: string;
  signatures: NoteSignature[];
}

export function parseNote(note: string): Note {
  if (note.length > MAX_NOTE_BYTES || utf8(note).length > MAX_NOTE_BYTES)
    throw malformed(`is longer than ${MAX_NOTE_BYTES} bytes`);
  if (FORBIDDEN.test(note))
    throw malformed("holds a control character, such as the CR of a Windows line ending");
  const split = note.lastIndexOf("\n\n");
  if (split < 0) throw malformed("has no blank line before its signatures");
  return {
    text: note.slice(0, split + 1),
    signatures: parseSignatures(note.slice(split + 2)),
  };
}

export function parseSignatures(lines: string): NoteSignature[] {
  if (!lines.endsWith("\n")) throw malformed("does not end in a signature line and a newline");
  const split = lines.slice(0, -1).split("\n", MAX_SIGNATURES + 1);
  if (split.length > MAX_SIGNATURES) throw malformed(`has more than ${MAX_SIGNATURES} signatures`);
  return split.map((line) => {
    const [, name, encoded] = /^— ([^ ]+) ([^ ]+)$/.exec(line) ?? [];
    const bytes = encoded && fromText(encoded, "base64");
    if (!name || !isKeyName(name) || !bytes || bytes.length < 5)
      throw malformed("has a malformed signature line");
    return { name, bytes, line: `${line}\n` };
  });
}

/** The whole note, signed by a key whose `kid` is its name. */
export function signNote(text: string, key: SigningKey): string {
  return `${text}\n${signatureLine(noteKey(key.kid, "log", key.publicKey), key.sign(utf8(text)))}`;
}

/** Whether the key signed the note. A line that claims to be the key's, and is not, voids the note. */
export function verifyNote(note: Note, key: NoteKey): boolean {
  const claimed = claimedBy(note, key);
  for (const signature of claimed) {
    if (!ed25519Verify(key.publicKey, utf8(note.text), signature)) throw forged(key);
  }
  return claimed.length > 0;
}

/** A witness's line, to be appended to the note. `time` is in Unix milliseconds, and is cut to seconds. */
export function cosignNote(text: string, key: SigningKey, time: number): string {
  const seconds = Math.floor(time / 1000);
  const signature = key.sign(cosignedMessage(text, seconds));
  return signatureLine(noteKey(key.kid, "witness", key.publicKey), concat(u64(seconds), signature));
}

/** Each time, in Unix milliseconds, at which the witness cosigned the note. A forged line voids the note. */
export function verifyCosignatures(note: Note, key: NoteKey): number[] {
  return claimedBy(note, key).map((signature) => {
    const seconds = readU64(signature, 0);
    const isValid = ed25519Verify(key.publicKey, cosignedMessage(note.text, seconds), signature.subarray(8));
    if (!isValid) throw forged(key);
    return seconds * 1000;
  });
}

/** Whether the line bears the key's name and ID. */
export function isLineOf(signature: NoteSignature, key: NoteKey): boolean {
  return signature.name === key.name && equalBytes(signature.bytes.subarray(0, 4), key.id);
}

function claimedBy(note: Note, key: NoteKey): Uint8Array[] {
  return note.signatures
    .filter((signature) => isLineOf(signature, key))
    .map(({ bytes }) => bytes.subarray(4));
}

function cosignedMessage(text: string, seconds: number): Uint8Array {
  return utf8(`cosignature/v1\ntime ${seconds}\n${text}`);
}

function signatureLine(key: NoteKey, signature: Uint8Array): string {
  return `— ${key.name} ${toText(concat(key.id, signature), "base64")}\n`;
}

function forged(key: NoteKey): SelloError {
  return new SelloError("note-signature-invalid", `a signature in the name of ${key.name} does not verify`);
}

function malformed(problem: string): SelloError {
  return new SelloError("note-malformed", `the signed note ${problem}`);
}
