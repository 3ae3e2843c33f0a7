import { base64url, hex, keyOf, NOON, SERVICE, serviceKey, zeros } from "./cast.ts";
import { type Case, refused, type Suite } from "./suite.ts";

const [root, secondRoot, nextKey] = [keyOf("root"), keyOf("second root"), keyOf("payments-2")];
const [kid, nextKid] = [hex(serviceKey.kid), hex(nextKey.kid)];

const entry = (publicKey = serviceKey.publicKey, service = SERVICE): object => ({
  service_identifier: service,
  public_key_ed25519: base64url(publicKey),
});
const listed = { [kid]: entry() };
const revoking = (time: string): object => ({ ...listed, revoked: { [kid]: { revoked_at: time } } });

function signed(json: object | string, by = root): { text: string; signature: string } {
  const text = typeof json === "string" ? json : `${JSON.stringify(json)}\n`;
  return { text, signature: base64url(by.sign(new TextEncoder().encode(text))) };
}

const signers = { [kid]: { service: SERVICE, publicKey: hex(serviceKey.publicKey) } };
const rotated = { ...signers, [nextKid]: { service: SERVICE, publicKey: hex(nextKey.publicKey) } };
const good = signed(listed);
const atNoon = revoking("2026-06-01T12:00:00Z");

function valid(name: string, registries: object[], differences: object = {}): Case {
  return { name, input: { registries }, expected: { signers, revoked: {}, ...differences } };
}
const bad = (code: string, name: string, ...registries: object[]): Case =>
  refused(code, name, { registries });
const invalid = (name: string, json: object | string): Case => bad("registry-invalid", name, signed(json));

export const registries: Suite = {
  name: "registries",
  operation:
    "Verify each of `registries` (the UTF-8 of `text`, and its `.sig` file) under any of `roots`, and merge them. Give the signers and the revocation times, by kid.",
  common: { roots: [hex(root.publicKey), hex(secondRoot.publicKey)] },
  cases: [
    valid("one key", [good]),
    valid("no keys", [signed({})], { signers: {} }),
    valid("a newline after the signature", [{ ...good, signature: `${good.signature}\n` }]),
    valid("an entry with an unknown member", [signed({ [kid]: { ...entry(), contact: "x" } })]),
    valid("a rotation", [signed({ ...atNoon, [nextKid]: entry(nextKey.publicKey) })], {
      signers: rotated,
      revoked: { [kid]: NOON },
    }),
    valid("two roots that agree", [good, signed(listed, secondRoot)]),
    valid(
      "the earliest revocation wins",
      [signed(atNoon), signed(revoking("2026-07-01T00:00:00Z"), secondRoot), good],
      { revoked: { [kid]: NOON } },
    ),
    bad(
      "registry-conflict",
      "one kid with two keys",
      good,
      signed({ [kid]: entry(nextKey.publicKey) }, secondRoot),
    ),
    bad(
      "registry-conflict",
      "one kid with two services",
      good,
      signed({ [kid]: entry(undefined, "other.example") }, secondRoot),
    ),
    bad("registry-signature-invalid", "an untrusted root", signed(listed, keyOf("stranger"))),
    bad("registry-signature-invalid", "a changed line ending", {
      ...good,
      text: good.text.replace("\n", "\r\n"),
    }),
    bad("registry-signature-invalid", "a padded signature", { ...good, signature: `${good.signature}==` }),
    invalid("not JSON", "{"),
    invalid("an array", []),
    invalid("a kid in capitals", { [kid.toUpperCase()]: entry() }),
    invalid("a kid in text", { [serviceKey.kid]: entry() }),
    invalid("an empty service identifier", { [kid]: entry(undefined, "") }),
    invalid("a key of 31 bytes", { [kid]: entry(serviceKey.publicKey.subarray(1)) }),
    invalid("a key of small order", { [kid]: entry(zeros(32)) }),
    invalid("a revocation that is not in UTC", revoking("2026-06-01T14:00:00+02:00")),
    invalid("revoked as a list", { ...listed, revoked: [kid] }),
    invalid("revoked twice", `${JSON.stringify(atNoon).slice(0, -1)},"revoked":{}}`),
    invalid("revoked twice, once escaped", `${JSON.stringify(atNoon).slice(0, -1)},"\\u0072evoked":{}}`),
  ],
};
