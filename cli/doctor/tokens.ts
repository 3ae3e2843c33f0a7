import { equalBytes } from "../../src/crypto/bytes.ts";
import { counted } from "../../src/display.ts";
import { openIssuerKeys } from "../../src/identity/issuer-keys.ts";
import { logsClaim, ownerKeyClaim, parseToken } from "../../src/identity/token.ts";
import { readTokenList } from "../../src/identity/token-file.ts";
import { checkTokenUse, createTokenVerifier, type TokenVerifier } from "../../src/identity/token-verifier.ts";
import type { Policy } from "../../src/tlog/policy.ts";
import { type DoctorFlags, type Notebook, namedPaths } from "./check.ts";
import type { HeldKey } from "./keys.ts";

/** Returns a verifier of tokens, if every issuer's keys could be had. */
export async function checkIssuers(
  flags: DoctorFlags,
  held: readonly HeldKey[],
  note: Notebook,
): Promise<TokenVerifier | undefined> {
  const locations = namedPaths("issuerPub", flags);
  if (locations.length === 0 && held.some(({ role, isPrivate }) => role === "service" && isPrivate)) {
    const mend =
      "Put its key in issuer.pub.json or its JWKS URL in SELLO_ISSUER_PUB, unless the service's code names it.";
    note.warning("issuer-missing", "no issuer is named, so the service would accept no token", mend);
  }
  const issuers = [];
  for (const location of locations) {
    const mend = "Name the issuer's public key file, or the jwks_uri of its metadata.";
    const keys = await note.attempt(async () => (await openIssuerKeys(location)).current(), mend);
    if (keys?.length === 0) note.problem("key-invalid", `${location} lists no signing key`, mend);
    if (!keys?.length) continue;
    note.ok(`${location} has ${counted(keys.length, "signing key")}`);
    issuers.push({ keys: { keys: [...keys] } });
  }
  return issuers.length > 0 && issuers.length === locations.length ? createTokenVerifier(issuers) : undefined;
}

interface Known {
  held: readonly HeldKey[];
  policy: Policy | undefined;
  verify: TokenVerifier | undefined;
}

/** Of many tokens only the last is examined: older ones are rightly expired, or signed by keys since withdrawn. */
export async function checkToken(
  flags: DoctorFlags,
  { held, policy, verify }: Known,
  note: Notebook,
): Promise<void> {
  const paths = namedPaths("tokenFile", flags);
  if (paths.length === 0) return;
  const reissue = 'Get a new token from the issuer, or with "sello token issue".';
  const list = await note.attempt(
    () => readTokenList(paths),
    "Save each token or reference whole, on a line of its own.",
  );
  if (!list) return;
  note.ok(
    `${paths.join(", ")} holds ${counted(list.tokens.length, "token")} and ${counted(list.references.length, "reference")}`,
  );
  const checkNamedLogs = (urls: readonly string[] | undefined, namer: string): void => {
    for (const url of new Set(urls)) {
      if (!policy || policy.logs.some((log) => log.url === url)) continue;
      const mend = "Add that log's key to the policy, or use a token that names the policy's logs.";
      note.problem("log-untrusted", `${namer} names the log ${url}, which is not in the policy`, mend);
    }
  };
  checkNamedLogs(
    list.references.flatMap(({ logs = [] }) => logs),
    "a recorded reference",
  );
  const last = list.tokens.at(-1);
  if (!last) return;
  const token = typeof last === "string" ? last : last.token;
  const { claims } = parseToken(token);

  if (verify && (await note.attempt(() => verify(token), `Name the issuer that signed it. ${reissue}`)))
    note.ok("a trusted issuer signed the token");
  try {
    // Its audience is each service's own affair.
    checkTokenUse({ ...claims, aud: undefined }, []);
  } catch (thrown) {
    const { code, message } = thrown as { code: string; message: string };
    note.warning(code, `${message}; it still finds its receipts, but no service takes it`, reissue);
  }
  const ownerKey = await note.attempt(
    () => ownerKeyClaim(claims),
    "Have the issuer put the owner's public key in owner_hpke_pk.",
  );
  const owners = held.filter(({ role }) => role === "owner");
  const ours = owners.some(({ isPrivate }) => isPrivate)
    ? owners.filter(({ isPrivate }) => isPrivate)
    : owners;
  if (ownerKey && ours.some(({ publicKey }) => equalBytes(publicKey, ownerKey)))
    note.ok("the token names this owner's key");
  else if (ownerKey && ours.length > 0) {
    const mend = `Add the key that it names with --owner-key. ${reissue}`;
    note.problem(
      "owner-key-mismatch",
      "the token names another owner key, so its receipts could not be opened",
      mend,
    );
  }
  checkNamedLogs(await note.attempt(() => logsClaim(claims), reissue), "the token");
}
