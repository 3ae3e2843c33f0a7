import { toHex } from "../crypto/bytes.ts";
import { expected, SelloError } from "../error.ts";
import { type HeartbeatTerms, heartbeatsClaim } from "../identity/heartbeat-claim.ts";
import {
  type AnchoredToken,
  type KnownReference,
  type KnownToken,
  parseAnchored,
  parseReference,
  referencesOf,
} from "../identity/references.ts";
import { bareToken, type ParsedToken, parseToken, tokenReference } from "../identity/token.ts";
import { requireCanonicalLogUrl } from "../receipt/log-url.ts";
import type { Finding } from "./report.ts";

/** Whose receipts to find. */
export interface Query {
  /** The agents' tokens. */
  tokens?: readonly (string | KnownToken)[];
  /** Token references in hex, for tokens that the owner does not hold. */
  references?: readonly (string | KnownReference)[];
  /** Reads each log whole, and finds all that the owner's keys open, under any token. */
  scan?: boolean;
  /** Asks each log for a prefix of each reference, wide enough to hide it among this many. */
  hideAmong?: number;
  /** The services that they should have called. Others' entries are then counted apart, and leave the verdict alone. */
  services?: readonly string[];
  /**
   * For `follow`: gives the tokens and references anew before each poll, since agents keep getting
   * new ones. It must return the same object for as long as they are the same.
   */
  reread?: () => Promise<Pick<Query, "tokens" | "references">>;
  /** Hears how far the run is, over all logs: in leaves for a scan, and otherwise in lookups. */
  onProgress?: (done: number, total: number) => void;
}

/** What the owner's tokens say about where to look. */
export interface Subjects {
  /** Each known reference in hex, with its agent's label. */
  agents: Map<string, string | undefined>;
  /** The logs that the tokens name. */
  logs: Set<string>;
  /** By reference: the tokens that name anchors. */
  anchored: Map<string, AnchoredToken>;
  findings: Finding[];
}

/**
 * An owner need not have the issuer's key, so these claims are unverified. They can only
 * make the verdict worse: no log is contacted and no key is trusted on their word.
 *
 * @param ownerKeys The public keys, as `owner_hpke_pk` spells them.
 */
export function readSubjects(
  { tokens = [], references = [], scan }: Query,
  ownerKeys: readonly unknown[],
): Subjects {
  if (!scan && tokens.length + references.length === 0)
    throw new SelloError("usage", "there is no token to look up; give tokens or references, or scan");
  const subjects: Subjects = { agents: new Map(), logs: new Set(), anchored: new Map(), findings: [] };
  function add({ reference, agent, logs = [], heartbeats }: KnownReference): void {
    if (heartbeats) subjects.anchored.set(reference, heartbeats);
    subjects.agents.set(reference, subjects.agents.get(reference) ?? agent);
    for (const url of logs) subjects.logs.add(url);
  }

  for (const given of references) {
    const { reference, agent, logs, heartbeats } =
      typeof given === "string" ? ({ reference: given } as KnownReference) : given;
    add({
      reference: parseReference(reference),
      agent,
      logs: logs?.map(requireCanonicalLogUrl),
      heartbeats: heartbeats && parseAnchored(heartbeats),
    });
  }
  const strangers: (string | undefined)[] = [];
  for (const given of tokens) {
    const token = parseToken(bareToken(typeof given === "string" ? given : given.token));
    const readers = [token.claims.owner_hpke_pk].concat(token.claims.sello_recipients ?? []);
    const isOwn = readers.some((key) => ownerKeys.includes(key));
    // Heartbeats that the owner cannot open would look like a silence.
    const terms = isOwn ? termsOf(token, subjects.findings) : undefined;
    const own = referencesOf(token, typeof given === "string" ? undefined : given.agent, terms);
    own.forEach(add);
    if (!isOwn) strangers.push(own[0]?.reference.slice(0, 8));
  }
  if (strangers.length > 0) {
    const others = strangers.length > 1 ? ` (and ${strangers.length - 1} more)` : "";
    const message = `token ${strangers[0]}${others} does not name this owner key, so its receipts cannot be opened; use the private key whose public half the token carries in owner_hpke_pk`;
    subjects.findings.push({ code: "owner-key-mismatch", severity: "found", message });
  }
  return subjects;
}

/** A claim that no anchor would keep must not cost the owner the token's other receipts. */
function termsOf({ text, claims }: ParsedToken, findings: Finding[]): HeartbeatTerms | undefined {
  try {
    return heartbeatsClaim(claims);
  } catch (thrown) {
    const { code, message } = expected(thrown);
    const name = toHex(tokenReference(text)).slice(0, 8);
    findings.push({ code, severity: "unchecked", message: `token ${name}: ${message}` });
    return undefined;
  }
}
