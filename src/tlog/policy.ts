import { equalBytes } from "../crypto/bytes.ts";
import { messageOf, SelloError } from "../error.ts";
import { logUrlOf, requireCanonicalLogUrl } from "../receipt/log-url.ts";
import { requireSafeEndpoint } from "./endpoint.ts";
import { type NoteKey, type NoteRole, parseVkey } from "./note-key.ts";
import type { Group, Quorum, Witness } from "./quorum.ts";

const MAX_STATEMENTS = 1024;

/** Whose cosignatures count. */
interface Witnessing {
  witnesses: Witness[];
  /** Undefined under `quorum none`. */
  quorum: Quorum | undefined;
  /** The group named `auditors`: witnesses that replay each leaf before they cosign. */
  auditors: Quorum | undefined;
}

export interface TrustedLog extends Witnessing {
  /** The log's identity: its canonical URL. */
  url: string;
  /** Where it answers, without a trailing slash. */
  endpoint: string;
  key: NoteKey;
}

export interface Policy extends Witnessing {
  logs: TrustedLog[];
}

interface Draft {
  logs: Pick<TrustedLog, "url" | "endpoint" | "key">[];
  witnesses: Witness[];
  named: Map<string, Quorum>;
  members: Set<string>;
  quorum?: Quorum | "none";
}

/**
 * Reads a C2SP trust policy.
 *
 * @param source What to call the text in an error, such as its file's name.
 * @example
 * parsePolicy(`log ${logVkey}\nwitness w1 ${witnessVkey}\nquorum w1\n`);
 */
export function parsePolicy(text: string, source = "the policy"): Policy {
  const draft: Draft = {
    logs: [],
    witnesses: [],
    named: new Map(),
    members: new Set(),
  };
  for (const [i, raw] of text.split(/\r\n?|\n/).entries()) {
    const line = raw.trim();
    if (line === "" || line.startsWith("#")) continue;
    try {
      readStatement(draft, line);
    } catch (cause) {
      // It looks like a space, so any other message would describe a line that seems right.
      const problem = line.includes("\u00a0")
        ? "it holds a no-break space; type a plain one"
        : messageOf(cause);
      throw new SelloError("policy-invalid", `${source}, line ${i + 1}: ${problem}`, { cause });
    }
  }
  if (!draft.quorum) throw new SelloError("policy-invalid", `${source} has no "quorum" line`);
  const witnessing = {
    witnesses: draft.witnesses,
    quorum: draft.quorum === "none" ? undefined : draft.quorum,
    auditors: draft.named.get("auditors"),
  };
  return {
    ...witnessing,
    logs: draft.logs.map((log) => ({ ...log, ...witnessing })),
  };
}

function readStatement(draft: Draft, line: string): void {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: these are the characters that a policy forbids
  if (/[\u0000-\u0008\u000a-\u001f\u007f]/.test(line))
    throw new Error("it holds a control character; save it as UTF-8");
  const [keyword, ...fields] = line.split(/[ \t]+/);
  if (keyword === "log") readLog(draft, fields);
  else if (keyword === "witness") readWitness(draft, fields);
  else if (keyword === "group") define(draft, readGroup(draft, fields));
  else if (keyword === "quorum") readQuorum(draft, fields);
  else throw new Error('a line begins with "log", "witness", "group" or "quorum", in lowercase');
  if (draft.logs.length + draft.named.size > MAX_STATEMENTS)
    throw new Error(`over ${MAX_STATEMENTS} definitions`);
}

function readLog(draft: Draft, [vkey, endpoint, ...rest]: string[]): void {
  if (!vkey || rest.length > 0) throw new Error('expected "log VKEY [URL]"');
  const key = readKey(vkey, "log", draft.logs);
  const url = requireCanonicalLogUrl(logUrlOf(key.name));
  if (draft.logs.some((log) => log.url === url)) throw new Error(`${url} is listed twice`);
  draft.logs.push({ url, endpoint: prefix(endpoint ?? url), key });
}

function readWitness(draft: Draft, [name, vkey, url, ...rest]: string[]): void {
  if (!name || !vkey || rest.length > 0) throw new Error('expected "witness NAME VKEY [URL]"');
  const witness = {
    name,
    key: readKey(vkey, "witness", draft.witnesses),
    url: url && prefix(url),
  };
  define(draft, witness);
  draft.witnesses.push(witness);
}

function readGroup(draft: Draft, [name, count, ...names]: string[]): Group {
  if (!name || !count || names.length === 0) throw new Error('expected "group NAME all|any|K MEMBER..."');
  const threshold =
    count === "all" ? names.length : count === "any" ? 1 : /^\d+$/.test(count) ? Number(count) : 0;
  if (threshold < 1 || threshold > names.length)
    throw new Error(`the threshold is all, any, or 1 to ${names.length}`);
  const members = names.map((member) => {
    if (draft.members.has(member)) throw new Error(`${member} is already a member of a group`);
    draft.members.add(member);
    return lookUp(draft, member);
  });
  return { name, threshold, members };
}

function readQuorum(draft: Draft, [name, ...rest]: string[]): void {
  if (!name || rest.length > 0) throw new Error('expected "quorum NAME"');
  if (draft.quorum) throw new Error("a policy has only one quorum");
  draft.quorum = name === "none" ? name : lookUp(draft, name);
}

function readKey(vkey: string, role: NoteRole, others: readonly { key: NoteKey }[]): NoteKey {
  const key = parseVkey(vkey);
  if (key.role !== role) throw new Error(`${key.name} is the key of a ${key.role}, not of a ${role}`);
  const twin = others.find((other) => equalBytes(other.key.publicKey, key.publicKey));
  if (twin) throw new Error(`${key.name} has the same public key as ${twin.key.name}`);
  return key;
}

function define(draft: Draft, member: Quorum): void {
  if (member.name === "none" || draft.named.has(member.name))
    throw new Error(`the name ${member.name} is taken`);
  draft.named.set(member.name, member);
}

function lookUp(draft: Draft, name: string): Quorum {
  const member = draft.named.get(name);
  if (!member) throw new Error(`${name} is not a witness or a group defined above`);
  return member;
}

function prefix(url: string): string {
  const { href } = requireSafeEndpoint(url);
  if (/[?#]/.test(href)) throw new Error(`${url} has a query or a fragment`);
  return href.replace(/\/$/, "");
}
