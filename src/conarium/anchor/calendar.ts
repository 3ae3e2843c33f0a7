import { randomBytes } from "node:crypto";
import { toHex } from "../../crypto/bytes.ts";
import { expected, SelloError } from "../../error.ts";
import { type BoundedRequest, request } from "../../io/request.ts";
import { ConariumError } from "../failure.ts";
import { baseUrl } from "./blocks.ts";
import { TIMEOUT_MS } from "./defaults.ts";
import { APPEND, applyOperation, type Operation, SHA256 } from "./operations.ts";
import { attestationsOf, graft, type Proof, type ProofNode } from "./proof.ts";
import { decodeNode, decodeProof, encodeProof } from "./proof-bytes.ts";

const QUORUM = 2;
const MAX_REPLY_BYTES = 10_000;
// Several times what a real reply has, and too little for one calendar to use up a proof's limits.
const MAX_REPLY_BRANCHES = 400;
const MAX_REPLY_PENDING = 4;

interface Submission {
  proof: Proof;
  /** Why each calendar that is not in the proof was left out. */
  warnings: string[];
}

/** Each calendar once, so that two spellings of one are no quorum. */
export function calendarList(urls: readonly string[]): string[] {
  if (urls.length === 0) throw new SelloError("usage", "name at least one calendar");
  return [...new Set(urls.map(baseUrl))];
}

/** Submits a SHA-256 digest to every calendar at once. Two must answer, unless only one is named. */
export async function submitDigest(
  digest: Uint8Array,
  calendars: string[],
  timeoutMs?: number,
): Promise<Submission> {
  // The nonce keeps a calendar, and the neighbours in its tree, from testing guesses at the document.
  const blind = { tag: APPEND, argument: randomBytes(16) };
  const hash = { tag: SHA256, argument: new Uint8Array() };
  const blinded = applyOperation(blind, digest) as Uint8Array;
  const commitment = applyOperation(hash, blinded) as Uint8Array;
  const replies = await Promise.all(
    calendars.map((calendar) => submit(calendar, commitment, timeoutMs).catch(expected)),
  );

  const start = step(digest, blind, step(blinded, hash, { message: commitment, branches: [] }));
  let proof: Proof = { hashTag: SHA256, root: start };
  const warnings: string[] = [];
  for (const [at, reply] of replies.entries()) {
    try {
      if (reply instanceof SelloError) throw reply;
      proof = extend(proof, reply);
    } catch (thrown) {
      warnings.push(`calendar ${calendars[at]} failed: ${expected(thrown).message}`);
    }
  }
  const [answered, needed] = [calendars.length - warnings.length, Math.min(QUORUM, calendars.length)];
  if (answered >= needed) return { proof, warnings };
  const tally = `nothing was stamped: ${answered} of ${calendars.length} calendars answered, and ${needed} must`;
  throw new ConariumError("stamp-failed", [tally, ...warnings].join("; "));
}

/** How a calendar goes on from a message that it attested as pending, or undefined if it does not yet. */
export async function fetchUpgrade(
  calendar: string,
  message: Uint8Array,
  timeoutMs?: number,
): Promise<ProofNode | undefined> {
  const reply = await ask(`${calendar}/timestamp/${toHex(message)}`, { timeoutMs });
  return reply && decodeNode(reply, message, MAX_REPLY_BRANCHES);
}

/** Adds a calendar's reply to a proof. Throws if the two together pass a limit: we store only what we can read. */
export function extend(proof: Proof, reply: ProofNode): Proof {
  return decodeProof(encodeProof({ ...proof, root: graft(proof.root, reply) }));
}

async function submit(calendar: string, commitment: Uint8Array, timeoutMs?: number): Promise<ProofNode> {
  const reply = await ask(`${calendar}/digest`, {
    method: "POST",
    body: Uint8Array.from(commitment),
    timeoutMs,
  });
  if (!reply) throw new SelloError("calendar-refused", "it answered HTTP 404");
  const node = decodeNode(reply, commitment, MAX_REPLY_BRANCHES);
  // No block can hold a nonce made just now, and one false attestation would void the others' too.
  if (attestationsOf(node, "bitcoin").length > 0)
    throw new SelloError("calendar-refused", "it claims that a new digest is in Bitcoin already");
  const { length } = attestationsOf(node, "pending");
  if (length === 0 || length > MAX_REPLY_PENDING)
    throw new SelloError("calendar-refused", `its reply has ${length || "no"} pending attestations`);
  return node;
}

async function ask(
  url: string,
  { timeoutMs = TIMEOUT_MS, ...init }: Omit<BoundedRequest, "maxBytes">,
): Promise<Uint8Array | undefined> {
  const headers = { accept: "application/vnd.opentimestamps.v1" };
  const { status, body } = await request(url, { ...init, headers, timeoutMs, maxBytes: MAX_REPLY_BYTES });
  if (status === 404) return undefined;
  if (status !== 200) throw new SelloError("calendar-refused", `it answered HTTP ${status}`);
  return body;
}

function step(message: Uint8Array, operation: Operation, next: ProofNode): ProofNode {
  return { message, branches: [{ kind: "step", ...operation, next }] };
}
