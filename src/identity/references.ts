import { toHex } from "../crypto/bytes.ts";
import { SelloError } from "../error.ts";
import { type HeartbeatTerms, parseTerms } from "./heartbeat-claim.ts";
import { logsClaim, type ParsedToken, tokenReferences } from "./token.ts";

export interface KnownToken {
  /** With or without `Bearer `. */
  token: string;
  /** A name for the agent that held it. By default, its `sub`. */
  agent?: string;
}

/** All that an owner needs of a token. Unlike the token, it authorises nothing. */
export interface KnownReference {
  /** The SHA-256 of the token, in hex. */
  reference: string;
  agent?: string;
  /** The logs that the token names. */
  logs?: readonly string[];
  /** What the token asks of its anchors. */
  heartbeats?: AnchoredToken;
}

export interface AnchoredToken extends HeartbeatTerms {
  /** The token's own, even beside its ES256 twin's: an anchor makes heartbeats under the form that it met first. */
  reference: string;
}

/** A token's own reference, and then its twin's if it is ES256. */
export function referencesOf(token: ParsedToken, label?: string, terms?: HeartbeatTerms): KnownReference[] {
  const { sub } = token.claims;
  const agent = label ?? (typeof sub === "string" ? sub : undefined);
  const logs = logsClaim(token.claims);
  const references = tokenReferences(token).map(toHex);
  const anchored = terms && { heartbeats: { ...terms, reference: references[0] as string } };
  return references.map((reference) => ({ reference, agent, logs, ...anchored }));
}

/** The `heartbeats` of a record, held to the claim's bounds. */
export function parseAnchored(given: AnchoredToken): AnchoredToken {
  return { ...parseTerms(given), reference: parseReference(`${given.reference}`) };
}

/** A reference as someone typed it, in lowercase hex. */
export function parseReference(text: string): string {
  const reference = text.trim().toLowerCase();
  if (/^[0-9a-f]{64}$/.test(reference)) return reference;
  throw new SelloError(
    "reference-malformed",
    "this is neither a token (three parts with dots between) nor a token reference (64 hex digits)",
  );
}
