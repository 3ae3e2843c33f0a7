import { p256 } from "@noble/curves/nist.js";
import {
  base64url,
  CLAIMS,
  hash,
  hex,
  issuerKey,
  keyOf,
  LOG_URL,
  owner,
  secretOf,
  TOKEN,
  tokenOf,
  zeros,
} from "./cast.ts";
import { type Case, refused, type Suite } from "./suite.ts";

const ecSecret = secretOf("ES256 issuer");
const ecPoint = p256.getPublicKey(ecSecret, false);
const lowS = tokenOf(CLAIMS, "ES256", (message) => p256.sign(message, ecSecret));
const highS = tokenOf(CLAIMS, "ES256", (message) => {
  const { r, s } = p256.Signature.fromBytes(p256.sign(message, ecSecret));
  return new p256.Signature(r, p256.Point.Fn.ORDER - s).toBytes();
});

function valid(name: string, spellings: string[], logs: string[] = []): Case {
  const references = spellings.map((token) => hex(hash(token)));
  const agentIdentifier = references[0]?.slice(0, 32);
  return {
    name,
    input: { token: spellings[0] },
    expected: { references, agentIdentifier, ownerKey: hex(owner.publicKey), logs },
  };
}

const bad = (code: string, name: string, token: string): Case => refused(code, name, { token });
const claiming = (claims: object): string => tokenOf({ ...CLAIMS, ...claims });
/** The last character of 64 bytes in base64url has four bits that lax decoders ignore. */
const spareBitSet = TOKEN.slice(0, -1) + String.fromCharCode(TOKEN.charCodeAt(TOKEN.length - 1) + 1);

export const tokens: Suite = {
  name: "tokens",
  operation:
    "Verify `token` under `issuerKeys`, and read its owner key and logs. `references` lists every reference under which its receipts can be filed, its own first.",
  common: {
    issuerKeys: {
      keys: [
        { kty: "OKP", crv: "Ed25519", x: base64url(issuerKey.publicKey) },
        {
          kty: "EC",
          crv: "P-256",
          x: base64url(ecPoint.subarray(1, 33)),
          y: base64url(ecPoint.subarray(33)),
        },
      ],
    },
  },
  cases: [
    valid("a token that names a log", [TOKEN], [LOG_URL]),
    valid("no sello_logs", [claiming({})]),
    valid("an empty sello_logs", [claiming({ sello_logs: [] })]),
    valid("ES256, with a low s", [lowS, highS]),
    valid("its twin, with a high s", [highS, lowS]),
    bad("token-respelled", "a padded signature", `${TOKEN}==`),
    bad("token-respelled", "a spare bit set in the signature", spareBitSet),
    bad("token-respelled", "a space in the signature", `${TOKEN.slice(0, -4)} ${TOKEN.slice(-4)}`),
    bad("token-respelled", "a newline at the end", `${TOKEN}\n`),
    bad("token-malformed", "an opaque token", "0123456789abcdef"),
    bad("token-malformed", "four parts", `${TOKEN}.`),
    bad("token-malformed", "a payload that is an array", tokenOf([CLAIMS])),
    bad(
      "token-algorithm-unsupported",
      "alg none",
      tokenOf(CLAIMS, "none", () => zeros(0)),
    ),
    bad("token-algorithm-unsupported", "HS256", tokenOf(CLAIMS, "HS256", hash)),
    bad("token-signature-invalid", "another issuer", tokenOf(CLAIMS, "EdDSA", keyOf("stranger").sign)),
    bad("owner-key-missing", "no owner key", claiming({ owner_hpke_pk: undefined })),
    bad("owner-key-invalid", "a padded owner key", claiming({ owner_hpke_pk: `${CLAIMS.owner_hpke_pk}=` })),
    bad(
      "owner-key-invalid",
      "an owner key of 31 bytes",
      claiming({ owner_hpke_pk: base64url(owner.publicKey.subarray(1)) }),
    ),
    bad("owner-key-invalid", "an owner key of low order", claiming({ owner_hpke_pk: base64url(zeros(32)) })),
    bad("token-logs-invalid", "sello_logs that is not a list", claiming({ sello_logs: LOG_URL })),
    bad("log-url-invalid", "a log that is not canonical", claiming({ sello_logs: [`${LOG_URL}/`] })),
  ],
};
