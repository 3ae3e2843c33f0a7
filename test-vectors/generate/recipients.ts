import { hpkeSeal, sharedSecretOf, x25519KeyPair } from "../../src/crypto/hpke.ts";
import { hash, hex, owner, REFERENCE, SERVICE, secretOf, serviceKey } from "./cast.ts";
import { bodyWith, cbor, envelopeOf, headerWith } from "./envelope.ts";
import { type Case, refused, type Suite } from "./suite.ts";

const WRAPPED_SECRETS = -65700;
const regulator = x25519KeyPair(secretOf("regulator"));
const insurer = x25519KeyPair(secretOf("insurer"));
const ephemeral = x25519KeyPair(secretOf("the receipt's ephemeral key"));

interface Wrapping {
  to?: Uint8Array;
  /** The receipt's ephemeral public key, which is its `enc`. */
  enc?: Uint8Array;
  aad?: Uint8Array;
  info?: unknown[];
}

async function wrapped({
  to = regulator.publicKey,
  enc = ephemeral.publicKey,
  aad = enc,
  info = ["sello-receipts/recipient/1", SERVICE, REFERENCE],
}: Wrapping = {}): Promise<Uint8Array> {
  const { sharedSecret = new Uint8Array() } = (await sharedSecretOf(owner, enc)) ?? {};
  return hpkeSeal(to, sharedSecret, { info: cbor(info), aad }, x25519KeyPair(hash(to, enc, aad, cbor(info))));
}

async function input(label: unknown, key = regulator): Promise<object> {
  const envelope = await envelopeOf({ header: headerWith([WRAPPED_SECRETS, label]), ephemeral });
  return { envelope: hex(envelope), privateKey: hex(key.privateKey) };
}

const opens = (name: string, given: object): Case => ({
  name,
  input: given,
  expected: { body: hex(bodyWith()) },
});
const shut = (name: string, given: object): Case => refused("decryption-failed", name, given);
const honest = await wrapped();
const others = await wrapped({ to: insurer.publicKey });
const anotherEnc = x25519KeyPair(secretOf("another ephemeral key")).publicKey;

export const recipients: Suite = {
  name: "recipients",
  operation:
    "Our extension. Verify `envelope` under `signers`, and open it with `privateKey`, as its owner or as a further recipient. Give the plaintext.",
  common: { signers: { [hex(serviceKey.kid)]: { service: SERVICE, publicKey: hex(serviceKey.publicKey) } } },
  cases: [
    opens("the recipient", await input([honest])),
    opens("the owner", await input([honest], owner)),
    opens("the last of eight recipients", await input([...Array(7).fill(others), honest])),
    opens("the owner, when the label holds something else", await input("x", owner)),
    shut("a key that is not named", await input([honest], insurer)),
    shut("the last of nine recipients", await input([...Array(8).fill(others), honest])),
    shut("a secret moved from another receipt", await input([await wrapped({ enc: anotherEnc })])),
    shut("the right secret, bound to another receipt", await input([await wrapped({ aad: anotherEnc })])),
    shut(
      "the right secret, bound to another service",
      await input([await wrapped({ info: ["sello-receipts/recipient/1", "other.example", REFERENCE] })]),
    ),
    shut(
      "the right secret, bound to another token",
      await input([await wrapped({ info: ["sello-receipts/recipient/1", SERVICE, hash("another token")] })]),
    ),
  ],
};
