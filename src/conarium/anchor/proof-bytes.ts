import { equalBytes, joinBytes, toHex, utf8 } from "../../crypto/bytes.ts";
import { SelloError } from "../../error.ts";
import { applyOperation, HASHES, takesArgument } from "./operations.ts";
import type { Attestation, Branch, Proof, ProofNode } from "./proof.ts";

export const MAX_PROOF_BYTES = 256 * 1024;
const MAX_PROOF_DEPTH = 1024;
/** With the limit on a message, this bounds the hashing and the memory that a proof can ask for. */
const MAX_PROOF_BRANCHES = 4096;
const MAX_MESSAGE_BYTES = 4096;
const MAX_PAYLOAD_BYTES = 8192;
const MAX_URL_BYTES = 1000;

const MAGIC = Buffer.from("004f70656e54696d657374616d7073000050726f6f6600bf89e2e884e89294", "hex");
const PENDING = Buffer.from("83dfe30d2ef90c8e", "hex");
const BITCOIN = Buffer.from("0588960d73d71901", "hex");
const VERSION = 1;
const ATTESTATION = 0x00;
const MORE_FOLLOW = 0xff;
/** All that OpenTimestamps allows in a calendar's URL: no query, user name, escape or control. */
const CALENDAR_URL = /^[A-Za-z0-9._/:-]+$/;

/** Reads a `.ots` file and computes every message in it. What it accepts, `encodeProof` gives back exactly. */
export function decodeProof(bytes: Uint8Array): Proof {
  const reader = readerOf(bytes);
  if (!equalBytes(bytes.subarray(0, MAGIC.length), MAGIC))
    throw malformed("it lacks the OpenTimestamps header");
  reader.take(MAGIC.length);
  const version = reader.integer();
  if (version !== VERSION) throw malformed(`it has version ${version}, and only ${VERSION} is known`);
  const hashTag = reader.byte();
  const hash = HASHES.get(hashTag);
  if (!hash) throw malformed(`its digest is of the unknown hash 0x${hashTag.toString(16)}`);
  return { hashTag, root: readTree(reader, reader.take(hash.bytes), MAX_PROOF_BRANCHES) };
}

/** Reads a calendar's reply: a bare node, which goes on from the message that was asked about. */
export function decodeNode(
  bytes: Uint8Array,
  message: Uint8Array,
  maxBranches = MAX_PROOF_BRANCHES,
): ProofNode {
  return readTree(readerOf(bytes), message, maxBranches);
}

export function encodeProof({ hashTag, root }: Proof): Uint8Array {
  return joinBytes([MAGIC, Uint8Array.of(VERSION, hashTag), root.message, encodeNode(root)]);
}

export function encodeNode(root: ProofNode): Uint8Array {
  const parts: Uint8Array[] = [];
  function write({ branches }: ProofNode): void {
    for (const [at, branch] of branches.entries()) {
      if (at < branches.length - 1) parts.push(Uint8Array.of(MORE_FOLLOW));
      if (branch.kind !== "step") {
        parts.push(Uint8Array.of(ATTESTATION), ...attestationParts(branch));
        continue;
      }
      parts.push(Uint8Array.of(branch.tag));
      if (takesArgument(branch.tag)) parts.push(sized(branch.argument));
      write(branch.next);
    }
  }
  write(root);
  return joinBytes(parts);
}

function readTree(reader: Reader, digest: Uint8Array, maxBranches: number): ProofNode {
  let branchCount = 0;
  function readNode(message: Uint8Array, depth: number): ProofNode {
    if (depth > MAX_PROOF_DEPTH) throw malformed(`a path has more than ${MAX_PROOF_DEPTH} operations`);
    const branches: Branch[] = [];
    for (let more = true; more; ) {
      if (++branchCount > maxBranches)
        throw malformed(`it has more than ${maxBranches} operations and attestations`);
      const first = reader.byte();
      more = first === MORE_FOLLOW;
      const tag = more ? reader.byte() : first;
      branches.push(tag === ATTESTATION ? readAttestation(reader) : readStep(tag, message, depth));
    }
    return { message, branches };
  }
  function readStep(tag: number, message: Uint8Array, depth: number): Branch {
    const argument = takesArgument(tag) ? reader.sized(MAX_MESSAGE_BYTES) : new Uint8Array();
    if (takesArgument(tag) && argument.length === 0)
      throw malformed("an operation adds nothing to its message");
    const result = applyOperation({ tag, argument }, message);
    if (!result) throw malformed(`it has the unknown operation 0x${toHex(Uint8Array.of(tag))}`);
    if (result.length > MAX_MESSAGE_BYTES) throw malformed(`a message grows past ${MAX_MESSAGE_BYTES} bytes`);
    return { kind: "step", tag, argument, next: readNode(result, depth + 1) };
  }
  const root = readNode(digest, 0);
  reader.end();
  return root;
}

function readAttestation(reader: Reader): Attestation {
  const tag = reader.take(PENDING.length);
  const payload = reader.sized(MAX_PAYLOAD_BYTES);
  const inner = readerOf(payload);
  if (equalBytes(tag, BITCOIN)) {
    const height = inner.integer();
    inner.end();
    return { kind: "bitcoin", height };
  }
  if (!equalBytes(tag, PENDING)) return { kind: "unknown", tag, payload };
  const url = String.fromCharCode(...inner.sized(MAX_URL_BYTES));
  inner.end();
  if (!CALENDAR_URL.test(url)) throw malformed("a calendar's URL is empty or has a forbidden character");
  return { kind: "pending", url };
}

function attestationParts(attestation: Attestation): Uint8Array[] {
  if (attestation.kind === "bitcoin") return [BITCOIN, sized(leb128(attestation.height))];
  if (attestation.kind === "pending") return [PENDING, sized(sized(utf8(attestation.url)))];
  return [attestation.tag, sized(attestation.payload)];
}

interface Reader {
  take(length: number): Uint8Array;
  byte(): number;
  integer(): number;
  sized(maxLength: number): Uint8Array;
  end(): void;
}

function readerOf(bytes: Uint8Array): Reader {
  if (bytes.length > MAX_PROOF_BYTES) throw malformed(`it is over the limit of ${MAX_PROOF_BYTES} bytes`);
  let offset = 0;
  function take(length: number): Uint8Array {
    if (offset + length > bytes.length) throw malformed("it is cut short");
    offset += length;
    return bytes.subarray(offset - length, offset);
  }
  const byte = (): number => take(1)[0] as number;
  function integer(): number {
    // Seven bytes hold 49 bits, which a double counts exactly.
    for (let value = 0, place = 0; place < 7; place++) {
      const next = byte();
      value += (next & 0x7f) * 128 ** place;
      if (next === 0 && place > 0) throw malformed("an integer is padded with zeros");
      if (next < 0x80) return value;
    }
    throw malformed("an integer is too large");
  }
  return {
    take,
    byte,
    integer,
    sized(maxLength) {
      const length = integer();
      if (length > maxLength) throw malformed(`a field of ${length} bytes is over its limit of ${maxLength}`);
      return take(length);
    },
    end() {
      if (offset < bytes.length) throw malformed("bytes are left over after a field or its last path");
    },
  };
}

function leb128(value: number): Uint8Array {
  const bytes: number[] = [];
  let rest = value;
  for (; rest >= 0x80; rest = Math.floor(rest / 128)) bytes.push((rest % 128) | 0x80);
  return Uint8Array.of(...bytes, rest);
}

function sized(bytes: Uint8Array): Uint8Array {
  return joinBytes([leb128(bytes.length), bytes]);
}

function malformed(reason: string): SelloError {
  return new SelloError("proof-malformed", `the proof cannot be read: ${reason}`);
}
