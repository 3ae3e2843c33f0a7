import { toHex, toText } from "../crypto/bytes.ts";
import type { KeyPair } from "../crypto/provider.ts";
import { SelloError } from "../error.ts";
import { bareToken, logsClaim, parseToken, tokenReferences } from "../identity/token.ts";
import type { Finding } from "./report.ts";

/** What the owner's tokens say about where to look. */
export interface Subjects {
  references: Uint8Array[];
  /** The logs that the tokens name. */
  logs: Set<string>;
  findings: Finding[];
}

/**
 * An owner need not have the issuer's key, so these claims are unverified. They can only
 * make the verdict worse: no log is contacted and no key is trusted on their word.
 */
export function readSubjects(tokens: readonly string[], ownerKeys: readonly KeyPair[]): Subjects {
  if (tokens.length === 0) throw new SelloError("usage", "there is no token to look up");
  const references = new Map<string, Uint8Array>();
  const logs = new Set<string>();
  const strangers: string[] = [];
  for (const text of tokens) {
    const token = parseToken(bareToken(text));
    const own = tokenReferences(token);
    for (const reference of own) references.set(toHex(reference), reference);
    for (const url of logsClaim(token.claims)) logs.add(url);
    if (!ownerKeys.some(({ publicKey }) => toText(publicKey, "base64url") === token.claims.owner_hpke_pk)) {
      strangers.push(toHex(own[0] as Uint8Array).slice(0, 8));
    }
  }
  const others = strangers.length > 1 ? ` (and ${strangers.length - 1} more)` : "";
  const message = `token ${strangers[0]}${others} does not name this owner key, so its receipts cannot be opened; use the private key whose public half the token carries in owner_hpke_pk`;
  const findings: Finding[] =
    strangers.length > 0 ? [{ code: "owner-key-mismatch", severity: "found", message }] : [];
  return { references: [...references.values()], logs, findings };
}
