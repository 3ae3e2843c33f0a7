import {
  type AeadInterface,
  concat,
  Dhkem,
  type DhkemPrimitives,
  type KdfInterface,
  toUint8Array,
} from "@hpke/common";
import { AeadId, CipherSuite, KdfId, KemId } from "@hpke/core";
import { provider } from "#primitives";
import { equalBytes, utf8 } from "./bytes.ts";
import { transientConcat } from "./transient.ts";

// The library runs the KEM and the key schedule. This file plugs the provider into its interfaces.

type Input = ArrayBufferLike | ArrayBufferView;

function bytes(input: Input): Uint8Array {
  return input instanceof Uint8Array ? input : toUint8Array(input);
}

/**
 * The library's types ask for ArrayBuffers, but it only wraps them in views again or hands them
 * back to us, and a Uint8Array serves for both. Real ones would add a third to a receipt's cost.
 */
function output(value: Uint8Array): ArrayBuffer {
  return value as unknown as ArrayBuffer;
}

/** The library never looks inside a key, so ours are their own 32 bytes. */
export function asKey(raw: Uint8Array): CryptoKey {
  return raw as unknown as CryptoKey;
}

function raw(key: CryptoKey): Uint8Array {
  return key as unknown as Uint8Array;
}

function unused(): never {
  throw new Error("Sello does not use this HPKE operation");
}

function keyPair(privateKey: Uint8Array): CryptoKeyPair {
  return {
    privateKey: asKey(privateKey),
    publicKey: asKey(provider.x25519PublicKey(privateKey)),
  };
}

const x25519: DhkemPrimitives = {
  generateKeyPair: async () => keyPair(provider.randomBytes(32)),
  serializePublicKey: async (key) => output(raw(key)),
  deserializePublicKey: async (key) => asKey(bytes(key)),
  dh: async (privateKey, publicKey) => output(provider.x25519(raw(privateKey), raw(publicKey))),
  serializePrivateKey: unused,
  deserializePrivateKey: unused,
  importKey: unused,
  deriveKeyPair: unused,
  derivePublicKey: unused,
};

const BASE_MODE = 0;
const FIRST_BLOCK = Uint8Array.of(1);
/** The label of the exporter secret, which the key schedule always asks for and Sello never uses. */
const EXPORTER = utf8("exp");

/** Remembers the last extraction from public values. */
function lastExtraction(): (salt: Uint8Array, ikm: Uint8Array) => Uint8Array {
  let last: { salt: Uint8Array; ikm: Uint8Array; prk: Uint8Array } | undefined;
  return (salt, ikm) => {
    if (!last || !equalBytes(last.salt, salt) || !equalBytes(last.ikm, ikm)) {
      last = { salt, ikm, prk: provider.hmacSha256(salt, ikm) };
    }
    return last.prk;
  };
}

function hkdfSha256(): KdfInterface {
  let prefix: Uint8Array;
  // The library extracts one secret twice, and each receipt of a token has the same `info`.
  let last: { salt: Input; ikm: Input; prk: Uint8Array } | undefined;
  const [ofNoPsk, ofInfo] = [lastExtraction(), lastExtraction()];
  return {
    id: KdfId.HkdfSha256,
    hashSize: 32,
    init(suiteId) {
      prefix = concat(utf8("HPKE-v1"), suiteId);
    },
    buildLabeledIkm: (label, ikm) => concat(prefix, label, ikm),
    buildLabeledInfo: (label, info, length) =>
      equalBytes(label, EXPORTER)
        ? EXPORTER
        : transientConcat(Uint8Array.of(length >> 8, length), prefix, label, info),
    async extractAndExpand(salt, ikm, info, length) {
      if (info === EXPORTER) return output(EXPORTER);
      // Nothing in this suite is longer than one block.
      if (length > 32) unused();
      if (last?.salt !== salt || last.ikm !== ikm)
        last = { salt, ikm, prk: provider.hmacSha256(bytes(salt), bytes(ikm)) };
      const block = provider.hmacSha256(last.prk, bytes(info), FIRST_BLOCK);
      return output(length === 32 ? block : block.slice(0, length));
    },
    labeledExtract: async (salt, label, ikm) =>
      output((ikm.length === 0 ? ofNoPsk : ofInfo)(bytes(salt), transientConcat(prefix, label, ikm))),
    extract: unused,
    expand: unused,
    labeledExpand: unused,
  };
}

const chacha20Poly1305: AeadInterface = {
  id: AeadId.Chacha20Poly1305,
  keySize: 32,
  nonceSize: 12,
  tagSize: 16,
  createEncryptionContext: unused,
};

class DhkemX25519 extends Dhkem {
  override readonly secretSize = 32;
  override readonly encSize = 32;
  override readonly publicKeySize = 32;
  override readonly privateKeySize = 32;
}

export const kem = new DhkemX25519(KemId.DhkemX25519HkdfSha256, x25519, hkdfSha256());

/** DHKEM(X25519, HKDF-SHA256), HKDF-SHA256, ChaCha20-Poly1305. */
const suite = new CipherSuite({ kem, kdf: hkdfSha256(), aead: chacha20Poly1305 }) as unknown as {
  _keySchedule(mode: number, sharedSecret: Uint8Array, params: { info: Uint8Array }): Promise<MessageKey>;
};

interface MessageKey {
  key: Uint8Array;
  /** The nonce of the first message, which is the only one. */
  baseNonce: Uint8Array;
}

/**
 * The library's public way to its key schedule starts from the KEM, and builds a context for a stream
 * of messages that costs a tenth of a receipt. This method is private, so package.json pins the version.
 */
export function keySchedule(sharedSecret: Uint8Array, info: Uint8Array): Promise<MessageKey> {
  return suite._keySchedule(BASE_MODE, sharedSecret, { info });
}
