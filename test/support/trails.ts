import type { LogApi, LookupPage, LookupQuery } from "../../src/client/log-api.ts";
import { x25519KeyPair } from "../../src/crypto/hpke.ts";
import { type SigningKey, signingKey } from "../../src/crypto/signing-key.ts";
import { EMPTY_REGISTRY, withKey } from "../../src/identity/registry.ts";
import { issueToken, tokenReference } from "../../src/identity/token.ts";
import { type OwnerOptions, type Query, type Report, reconstruct } from "../../src/owner/index.ts";
import { hashAction } from "../../src/receipt/action-hash.ts";
import { type Action, encodeBody, type Fields } from "../../src/receipt/body.ts";
import { createSealer, type Route } from "../../src/receipt/seal.ts";
import type { Policy } from "../../src/tlog/policy.ts";

export const SHOP = "shop.example/mcp";

/** An owner, a registered service and a token, for tests that make their receipts by hand. */
export function cast(logUrl = "https://log.test/api") {
  const owner = x25519KeyPair();
  const key: SigningKey = signingKey("shop-1");
  const issuerKey = signingKey("issuer");
  const issue = (logs: string[] = []) => issueToken({ issuerKey, ownerKey: owner.publicKey, logs });
  const token = issue();
  const reference = tokenReference(token);
  const registry = withKey(EMPTY_REGISTRY, SHOP, key);
  const sealer = (route: Partial<Route> = {}) =>
    createSealer({
      service: SHOP,
      key,
      tokenReference: reference,
      ownerKey: owner.publicKey,
      logUrl,
      ...route,
    });

  function body(
    actionType: string,
    { fields, route, ...action }: Partial<Action> & { fields?: Fields; route?: Partial<Route> } = {},
  ) {
    const hashes = { inputHash: hashAction(actionType), outputHash: hashAction("done") };
    return encodeBody(
      { actionType, status: "success", timestamp: Date.now(), ...hashes, ...action },
      route?.tokenReference ?? reference,
      fields && { service: route?.service ?? SHOP, fields },
    );
  }
  const receipt: (...given: Parameters<typeof body>) => Promise<Uint8Array> = (actionType, options) =>
    sealer(options?.route)(body(actionType, options));
  const report = (policy: Policy, options: Partial<OwnerOptions & Query> = {}) =>
    reconstruct({ tokens: [token], ownerKey: [owner], registry, policy, ownerStore: false, ...options });

  return { owner, key, token, reference, registry, issue, sealer, body, receipt, report };
}

/** Makes a log alter each page of its lookups. */
export const lying =
  (lie: (page: LookupPage, query: LookupQuery, api: LogApi) => LookupPage | Promise<LookupPage>) =>
  (api: LogApi): LogApi => ({ ...api, lookup: async (query) => lie(await api.lookup(query), query, api) });

/** A report cut down to what most tests compare. */
export function gist({ verdict, events, rejected, findings, logs }: Report) {
  return {
    verdict,
    actions: events.map(({ actionType }) => actionType),
    rejected: rejected.map(({ code }) => code),
    findings: findings.map(({ code }) => code),
    completeness: logs.map(({ completeness }) => completeness).join(),
  };
}
