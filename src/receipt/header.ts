import { SelloError } from "../error.ts";
import { MAX_RECIPIENTS } from "../limits.ts";
import { decodeCbor, encodeCbor } from "./cbor.ts";
import { isCanonicalLogUrl } from "./log-url.ts";

const VERSION = "0.1.0";

const ALG = 1;
const CRIT = 2;
const KID = 4;
const SELLO_VERSION = -65537;
export const TOKEN_REFERENCE = -65538;
const LOG_URL = -65539;
/** Our extension. It is never critical, so that every Sello reader still opens the receipt. */
const WRAPPED_SECRETS = -65700;
const WRAPPED_SECRET_BYTES = 32 + 32 + 16;
const NONE: readonly Uint8Array[] = [];
const UNDERSTOOD: readonly unknown[] = [ALG, CRIT, KID, SELLO_VERSION, TOKEN_REFERENCE, LOG_URL];
const EDDSA = -8;
const SEMVER = /^(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)(?:-[0-9A-Za-z.-]+)?(?:\+[0-9A-Za-z.-]+)?$/;

/** The protected header: all that a receipt shows to someone without the owner's key. */
export interface Header {
  kid: Uint8Array;
  tokenReference: Uint8Array;
  logUrl: string;
  /** The receipt's shared secret, sealed to each further recipient. */
  wrappedSecrets: readonly Uint8Array[];
  /** The x of the receipt's version, 0.1.x. */
  patch: number;
}

export function encodeHeader(
  { kid, tokenReference, logUrl }: Pick<Header, "kid" | "tokenReference" | "logUrl">,
  wrappedSecrets = NONE,
): Uint8Array {
  const map = new Map<number, unknown>([
    [ALG, EDDSA],
    [KID, kid],
    [SELLO_VERSION, VERSION],
    [TOKEN_REFERENCE, tokenReference],
    [LOG_URL, logUrl],
  ]);
  return encodeCbor(wrappedSecrets.length > 0 ? map.set(WRAPPED_SECRETS, wrappedSecrets) : map);
}

export function decodeHeader(bytes: Uint8Array): Header {
  const map = decodeCbor(bytes, "header-malformed", "the protected header");
  if (!(map instanceof Map)) throw malformed("is not a map");
  // The version comes first, because a later one may give the other labels new meanings.
  const patch = readPatch(map.get(SELLO_VERSION));
  checkLabels(map);
  if (map.get(ALG) !== EDDSA) {
    throw new SelloError("algorithm-unsupported", "the receipt's algorithm is not EdDSA (-8)");
  }
  const kid = map.get(KID);
  const tokenReference = map.get(TOKEN_REFERENCE);
  const logUrl = map.get(LOG_URL);
  if (!(kid instanceof Uint8Array) || kid.length === 0) throw malformed("has no kid");
  if (!(tokenReference instanceof Uint8Array) || tokenReference.length !== 32) {
    throw malformed("has no token reference of 32 bytes");
  }
  if (typeof logUrl !== "string" || !isCanonicalLogUrl(logUrl)) throw malformed("has no canonical log URL");
  return { kid, tokenReference, logUrl, wrappedSecrets: readWrappedSecrets(map.get(WRAPPED_SECRETS)), patch };
}

/** Anything else under a private label is another's use of it, which the protocol says to ignore. */
function readWrappedSecrets(value: unknown): readonly Uint8Array[] {
  const isOurs =
    Array.isArray(value) &&
    value.length <= MAX_RECIPIENTS &&
    value.every((each) => each instanceof Uint8Array && each.length === WRAPPED_SECRET_BYTES);
  return isOurs ? value : NONE;
}

function readPatch(version: unknown): number {
  if (version === VERSION) return 0;
  const parts = typeof version === "string" && version.length <= 64 ? SEMVER.exec(version) : null;
  if (!parts) throw malformed("has no Sello version");
  if (parts[1] === "0" && parts[2] === "1") return Number(parts[3]);
  throw new SelloError("version-unsupported", `the receipt is Sello ${version}; this software reads 0.1.x`);
}

function checkLabels(map: Map<unknown, unknown>): void {
  for (const label of map.keys()) {
    const isPrivate = typeof label === "number" && label <= -65536 && label >= -262144;
    if (!isPrivate && !UNDERSTOOD.includes(label))
      throw malformed("has a label that is neither Sello's nor private");
  }
  if (!map.has(CRIT)) return;
  const critical = map.get(CRIT);
  if (!Array.isArray(critical) || critical.length === 0)
    throw malformed("has a crit that is not a list of labels");
  if (!critical.every((label) => UNDERSTOOD.includes(label))) {
    throw new SelloError(
      "critical-label-unknown",
      "the receipt marks as critical a label that this software does not know",
    );
  }
}

function malformed(problem: string): SelloError {
  return new SelloError("header-malformed", `the protected header ${problem}`);
}
