import { concat, fromText, toHex, toText, utf8 } from "../crypto/bytes.ts";
import { isEd25519PublicKey, sha256 } from "../crypto/primitives.ts";
import { SelloError } from "../error.ts";

const TYPES = { log: 0x01, witness: 0x04 } as const;

/** A log signs a note's text (C2SP type 01); a witness cosigns it with the time (type 04). */
export type NoteRole = keyof typeof TYPES;

/** An Ed25519 key as signed notes know it. */
export interface NoteKey {
  name: string;
  role: NoteRole;
  /** The four bytes that begin each of its signatures. */
  id: Uint8Array;
  publicKey: Uint8Array;
}

export function isKeyName(name: string): boolean {
  return /^[^+\p{White_Space}\p{Cc}\p{Cs}]+$/u.test(name);
}

export function noteKey(name: string, role: NoteRole, publicKey: Uint8Array): NoteKey {
  if (!isKeyName(name))
    throw invalid(`the key name ${JSON.stringify(name)} is empty, or holds a space or a "+"`);
  const id = sha256(utf8(`${name}\n`), Uint8Array.of(TYPES[role]), publicKey).slice(0, 4);
  return { name, role, id, publicKey };
}

/** The verifier key: the one line of text by which policies name a key. */
export function formatVkey({ name, role, id, publicKey }: NoteKey): string {
  return `${name}+${toHex(id)}+${toText(concat(Uint8Array.of(TYPES[role]), publicKey), "base64")}`;
}

export function parseVkey(vkey: string): NoteKey {
  if (vkey.startsWith("PRIVATE+KEY+")) throw invalid("this is a private key; give its verifier key instead");
  const [, name, id, encoded] = /^([^+]+)\+([0-9a-f]{8})\+(.+)$/i.exec(vkey) ?? [];
  const bytes = encoded && fromText(encoded, "base64");
  if (!name || !id || !bytes)
    throw invalid("a verifier key is NAME+ID+KEY, with 8 hex digits and then base64");
  const role = (["log", "witness"] as const).find((candidate) => TYPES[candidate] === bytes[0]);
  if (!role)
    throw invalid(`the key of ${name} has type ${bytes[0]}; only Ed25519 (types 1 and 4) is supported`);
  const key = noteKey(name, role, bytes.slice(1));
  if (!isEd25519PublicKey(key.publicKey)) throw invalid(`the key of ${name} is not an Ed25519 public key`);
  if (toHex(key.id) !== id.toLowerCase()) throw invalid(`the ID of ${name} does not match its name and key`);
  return key;
}

function invalid(message: string): SelloError {
  return new SelloError("vkey-invalid", message);
}
