import { deepStrictEqual } from "node:assert";
import { decodeJwt } from "jose";
import { parseDocument } from "yaml";
import { heartbeatsClaim } from "../../src/identity/heartbeat-claim.ts";
import { parseRegistry, verifyRegistry } from "../../src/identity/registry.ts";
import * as tokens from "../../src/identity/token.ts";
import { readTokenList } from "../../src/identity/token-file.ts";
import { createTokenVerifier } from "../../src/identity/token-verifier.ts";
import {
  base64url,
  CLAIMS,
  hex,
  issuerKey,
  REFERENCE,
  TOKEN,
  unhex,
} from "../../test-vectors/generate/cast.ts";
import { signRegistry } from "../support/registries.ts";
import { mutateBytes, mutateText } from "./mutate-bytes.ts";
import { mutateJson } from "./mutate-json.ts";
import type { Random } from "./random.ts";
import { saved } from "./scratch.ts";
import { inputsOf, must, type Target, validInputsOf } from "./target.ts";

const issued = validInputsOf("tokens").map(({ token }) => token);
const verify = await createTokenVerifier([{ keys: inputsOf("tokens")[0].issuerKeys }]);
const referencesOf = (token: string) => tokens.tokenReferences(tokens.parseToken(token)).map(hex);
const issuedReferences = issued.flatMap(referencesOf);

const HEADER = { alg: "EdDSA", typ: "JWT", kid: "issuer" };
const RICH_CLAIMS = {
  ...CLAIMS,
  ...{ iss: "issuer", sub: "agent", iat: 4e9 - 3600, exp: 4e9 },
  sello_logs: ["https://log.example/api"],
  sello_recipients: [CLAIMS.owner_hpke_pk],
  sello_heartbeats: { anchors: ["shop.example"], interval: 60 },
};

/** What an issuer that signs anything would give. */
function oddToken(random: Random, claims: object = RICH_CLAIMS) {
  const parts = random.oneIn(3)
    ? [mutateJson(random, HEADER), JSON.stringify(claims)]
    : [JSON.stringify(HEADER), mutateJson(random, claims)];
  const signed = parts.map(base64url).join(".");
  return `${signed}.${base64url(issuerKey.sign(Buffer.from(signed)))}`;
}

const registries = validInputsOf("registries").flatMap(({ registries }) => registries);
const roots = inputsOf("registries")[0].roots.map(unhex);
const RECORD = { reference: hex(REFERENCE), agent: "a", logs: ["https://log.example/api"] };
const TERMS = { anchors: ["shop.example"], interval: 60, from: 1000, until: 4600 };

export const IDENTITY_TARGETS: Record<string, Target> = {
  token: {
    share: 25,
    make: (random) => mutateText(random, random.pick(issued), random.pick(issued)),
    read: verify,
    accepted: ({ reference }) =>
      must(issuedReferences.includes(hex(reference)), "the owner would look it up"),
  },
  "token-claims": {
    share: 20,
    make: (random) => oddToken(random, random.pick([RICH_CLAIMS, { ...CLAIMS, sub: "agent", exp: 4e9 }])),
    async read(token) {
      const { claims } = tokens.parseToken(token);
      for (const read of [tokens.ownerKeyClaim, tokens.logsClaim, tokens.recipientsClaim, heartbeatsClaim])
        read(claims);
      return verify(token);
    },
    accepted: ({ claims }, token) => deepStrictEqual(claims, decodeJwt(token)),
  },
  "token-list": {
    share: 8,
    make: (random) =>
      random.pick([
        () => `${oddToken(random)} label\n`,
        () => `${mutateJson(random, { ...RECORD, heartbeats: TERMS })}\n`,
        () => mutateText(random, `# mine\nBearer ${TOKEN} first\n${hex(REFERENCE)},second\n`),
      ])(),
    read: (text) => readTokenList([saved(text)]),
    accepted({ tokens, references }, text) {
      const lines = text.split(/[\r\n]/).filter((line) => /^\s*[^#\s]/.test(line));
      must(tokens.length + references.length === lines.length, "each line was read");
    },
  },
  registry: {
    share: 25,
    make: (random) => Buffer.from(mutateJson(random, JSON.parse(random.pick(registries).text))),
    read: (bytes) => parseRegistry(bytes, "the registry"),
    accepted(registry, bytes) {
      deepStrictEqual(parseRegistry(signRegistry(registry, issuerKey).bytes, "its copy"), registry);
      const { errors } = parseDocument(bytes.toString());
      must(!errors.some(({ code }) => code === "DUPLICATE_KEY"), "a YAML parser finds no member twice");
    },
  },
  "signed-registry": {
    share: 10,
    make(random) {
      const { text, signature } = random.pick(registries);
      const bytes = Buffer.from(text);
      return random.oneIn(2)
        ? { text, bytes: mutateBytes(random, bytes), signature }
        : { text, bytes, signature: mutateText(random, signature) };
    },
    read: (signed) => verifyRegistry(signed, roots),
    accepted: (_, { text, bytes }) => must(bytes.equals(Buffer.from(text)), "a root signed it"),
  },
};
