import type { Claims } from "../identity/token.ts";
import type { Notary } from "../service/notary.ts";

// A tool is shown its caller's claims and never the token, which the canary needs for the receipt of a
// fetch. Only the adapter knows which credential authorised a call, and it tells the notary.

const tokens = new WeakMap<Claims, string | undefined>();

/** The same notary, whose calls `tokenOf` can answer for. */
export function notingTokens(notary: Notary): Notary {
  return {
    ...notary,
    async begin(request) {
      const call = await notary.begin(request);
      tokens.set(call.claims, request.token);
      return call;
    },
  };
}

export function tokenOf(claims: Claims): string | undefined {
  return tokens.get(claims);
}
