import { createCipheriv, createHash, createHmac } from "node:crypto";
import { ED25519_TORSION_SUBGROUP, ed25519 } from "@noble/curves/ed25519.js";
import { bytesToNumberLE, numberToBytesLE } from "@noble/curves/utils.js";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { readU64, splitBytes, u64 } from "../../src/crypto/bytes.ts";
import { provider as noble } from "../../src/crypto/noble.ts";
import { isX25519PublicKey } from "../../src/crypto/primitives.ts";
import type { Provider } from "../../src/crypto/provider.ts";
import { provider as sodium } from "../../src/crypto/sodium.ts";
import { digest, filled, flipped, hex, joined, unhex } from "../receipt/fixtures.ts";

const { Point } = ed25519;
type Point = InstanceType<typeof Point>;
const L = Point.Fn.ORDER;
const P = 2n ** 255n - 19n;
const le = (value: bigint) => numberToBytesLE(value, 32);
const bytes32 = fc.uint8Array({ minLength: 32, maxLength: 32 });
const TORSION = ED25519_TORSION_SUBGROUP.map((point) => Point.fromHex(point));
const ORDER_8 = TORSION.find((point) => !point.double().double().is0()) as Point;
const SECRET = 0x1234567n;
const KEY = Point.BASE.multiply(SECRET);

/** A signature made from its parts, which may be anything. */
function signed(key: Uint8Array, secret: bigint, r: Uint8Array, nonce: bigint, message: Uint8Array) {
  const k =
    bytesToNumberLE(
      createHash("sha512")
        .update(joined(r, key, message))
        .digest(),
    ) % L;
  return { k, message, signature: joined(r, le((nonce + k * secret) % L)) };
}

/** What both providers answer, which must be the same. */
async function agreed(call: (provider: Provider) => unknown) {
  const [first, second] = await Promise.all(
    [sodium, noble].map(async (provider) => {
      try {
        const result = await call(provider);
        return result instanceof Uint8Array ? hex(result) : result;
      } catch {
        return "throws";
      }
    }),
  );
  expect(second).toEqual(first);
  return first;
}

const verdict = (key: Uint8Array, message: Uint8Array, signature: Uint8Array) =>
  agreed((provider) => provider.ed25519Verify(key, message, signature));

describe("both providers on Ed25519", () => {
  const message = Uint8Array.of(1);
  const honest = signed(KEY.toBytes(), SECRET, Point.BASE.multiply(5n).toBytes(), 5n, message).signature;

  test("make the same keys and signatures, and refuse any changed bit", () =>
    fc.assert(
      fc.asyncProperty(bytes32, fc.uint8Array(), fc.nat(63), async (seed, text, at) => {
        const key = unhex((await agreed((p) => p.ed25519Signer(seed).publicKey)) as string);
        const signature = unhex((await agreed((p) => p.ed25519Signer(seed).sign(text))) as string);
        expect(await verdict(key, text, signature)).toBe(true);
        expect(await verdict(key, text, flipped(signature, at))).toBe(false);
        expect(await verdict(flipped(key, at % 32), text, signature)).toBe(false);
      }),
      { numRuns: 20 },
    ));

  test("refuse a small-order key, even where the equation holds", async () => {
    for (const key of TORSION.map((point) => point.toBytes())) {
      const r = Point.BASE.multiply(5n).toBytes();
      const holds = Array.from({ length: 64 }, (_, i) => signed(key, 0n, r, 5n, u64(i))).filter(
        ({ k }) => k % 8n === 0n,
      );
      expect(await verdict(key, holds[0].message, holds[0].signature)).toBe(false);
      expect(await agreed((p) => p.isEd25519PublicKey(key))).toBe(false);
    }
  });

  test("refuse a small-order R, in any encoding", async () => {
    const respelled = [le(P + 1n), le(1n + 2n ** 255n), le(P), le(2n ** 256n - 20n)];
    for (const r of [...TORSION.map((point) => point.toBytes()), ...respelled]) {
      expect(
        await verdict(KEY.toBytes(), message, signed(KEY.toBytes(), SECRET, r, 0n, message).signature),
      ).toBe(false);
    }
  });

  test("refuse every key whose y is not reduced", async () => {
    for (let y = P; y < 2n ** 255n; y++) {
      for (const key of [le(y), le(y + 2n ** 255n)]) {
        expect(await agreed((p) => p.isEd25519PublicKey(key))).toBe(false);
        expect(await verdict(key, message, honest)).toBe(false);
      }
    }
  });

  test("refuse an S that is not reduced", async () => {
    expect(await verdict(KEY.toBytes(), message, honest)).toBe(true);
    for (const multiple of [1n, 2n, 8n]) {
      const s = bytesToNumberLE(honest.subarray(32)) + multiple * L;
      expect(await verdict(KEY.toBytes(), message, joined(honest.subarray(0, 32), le(s)))).toBe(false);
    }
  });

  test("refuse a signature that holds only with the cofactor", async () => {
    for (const torsion of TORSION.filter((point) => !point.is0())) {
      const r = Point.BASE.multiply(5n).add(torsion).toBytes();
      const { signature } = signed(KEY.toBytes(), SECRET, r, 5n, message);
      expect(ed25519.verify(signature, message, KEY.toBytes())).toBe(true);
      expect(await verdict(KEY.toBytes(), message, signature)).toBe(false);
    }
  });

  test("register no mixed-order key, and verify under one only what holds without the cofactor", async () => {
    for (const torsion of TORSION.filter((point) => !point.is0()))
      expect(await agreed((p) => p.isEd25519PublicKey(KEY.add(torsion).toBytes()))).toBe(false);
    const key = KEY.add(ORDER_8).toBytes();
    const verdicts = new Set();
    for (let i = 0; i < 40; i++) {
      const made = signed(key, SECRET, Point.BASE.multiply(5n).toBytes(), 5n, u64(i));
      expect(await verdict(key, made.message, made.signature)).toBe(made.k % 8n === 0n);
      verdicts.add(made.k % 8n === 0n);
    }
    expect(verdicts.size).toBe(2);
  });

  test("refuse keys and signatures of any other length", async () => {
    const resized = (bytes: Uint8Array) => [
      new Uint8Array(),
      bytes.subarray(0, -1),
      joined(bytes, filled(1, 0)),
    ];
    for (const signature of resized(honest))
      expect(await verdict(KEY.toBytes(), message, signature)).toBe(false);
    for (const key of resized(KEY.toBytes())) {
      expect(await verdict(key, message, honest)).toBe(false);
      expect(await agreed((p) => p.isEd25519PublicKey(key))).toBe(false);
      expect(await agreed((p) => p.ed25519Signer(key).publicKey)).toBe("throws");
    }
  });

  test("agree on which random bytes are a key", () =>
    fc.assert(
      fc.asyncProperty(
        bytes32,
        async (seed) => void (await agreed((p) => p.isEd25519PublicKey(digest(seed)))),
      ),
    ));
});

describe("both providers on X25519", () => {
  const secret = filled(32, 7);
  const withHighBit = (point: Uint8Array) => point.map((byte, i) => (i === 31 ? byte | 0x80 : byte));

  test("agree on any point, on the curve or its twist", () =>
    fc.assert(
      fc.asyncProperty(bytes32, bytes32, async (scalar, point) => {
        await agreed((p) => p.x25519PublicKey(scalar));
        await agreed((p) => p.x25519(scalar, point));
      }),
      { numRuns: 30 },
    ));

  test("refuse each low-order point, with or without its high bit", async () => {
    const order8 = [
      "e0eb7a7c3b41b8ae1656e3faf19fc46ada098deb9c32b1fd866205165f49b800",
      "5f9c95bca3508c24b1d0b1559c83ef5b04445cc4581c8e86d8224eddd09f1157",
    ];
    const points = [...[0n, 1n, P - 1n, P, P + 1n].map(le), ...order8.map(unhex)];
    for (const point of [...points, ...points.map(withHighBit)]) {
      expect(await agreed((p) => p.x25519(secret, point))).toBe("throws");
      expect(isX25519PublicKey(point)).toBe(false);
    }
  });

  test("read a respelled point as the point itself, which is still no owner's key", async () => {
    expect(isX25519PublicKey(le(9n))).toBe(true);
    for (const respelled of [withHighBit(le(9n)), le(P + 9n)]) {
      expect(await agreed((p) => p.x25519(secret, respelled))).toBe(hex(sodium.x25519PublicKey(secret)));
      expect(isX25519PublicKey(respelled)).toBe(false);
    }
  });

  test.for([0, 31, 33])("refuse a key of %i bytes", async (length) => {
    expect(await agreed((p) => p.x25519(secret, filled(length, 9)))).toBe("throws");
    expect(await agreed((p) => p.x25519(filled(length, 9), le(9n)))).toBe("throws");
    expect(await agreed((p) => p.x25519PublicKey(filled(length, 9)))).toBe("throws");
  });
});

describe("both providers on ChaCha20-Poly1305", () => {
  const [key, nonce] = [filled(32, 1), filled(12, 2)];

  test("seal as node:crypto does, and open only what is unchanged", () =>
    fc.assert(
      fc.asyncProperty(
        fc.uint8Array({ maxLength: 600, size: "max" }),
        fc.uint8Array(),
        fc.nat(),
        async (text, aad, at) => {
          const cipher = createCipheriv("chacha20-poly1305", key, nonce, { authTagLength: 16 });
          cipher.setAAD(aad, { plaintextLength: text.length });
          const sealed = joined(cipher.update(text), cipher.final(), cipher.getAuthTag());
          expect(await agreed((p) => p.aeadSeal(key, nonce, text, aad))).toBe(hex(sealed));
          expect(await agreed((p) => p.aeadOpen(key, nonce, sealed, aad))).toBe(hex(text));
          expect(await agreed((p) => p.aeadOpen(key, nonce, flipped(sealed, at % sealed.length), aad))).toBe(
            "throws",
          );
        },
      ),
    ));

  test.for([0, 1, 15, 16])("refuse a made-up ciphertext of %i bytes", async (length) => {
    expect(await agreed((p) => p.aeadOpen(key, nonce, filled(length, 0), nonce))).toBe("throws");
  });
});

describe("both providers on hashes and text", () => {
  test("give node:crypto's SHA-256 and HMAC at every length", async () => {
    for (let length = 0; length < 1100; length++) {
      const data = Uint8Array.from({ length }, (_, i) => i * 7 + length);
      const parts = [data.subarray(0, length >> 2), data.subarray(length >> 2)];
      const key = data.subarray(0, length % 131);
      expect(await agreed((p) => p.sha256(...parts))).toBe(hex(digest(data)));
      expect(await agreed((p) => p.hmacSha256(key, ...parts))).toBe(
        createHmac("sha256", key).update(data).digest("hex"),
      );
    }
  });

  test.for(["", "é€😀", "\ud800", "a\udc00b", "\ufeff"])("hash the UTF-8 of %j", async (text) => {
    expect(await agreed((p) => p.sha256Text(text))).toBe(hex(digest(text)));
  });

  test.for([
    ["hex", ["AB", "a", "0xab", "ab ", "abg0", "ａｂ"]],
    ["base64", ["qw", "qx==", "qw=", "qw===", "-_8=", "qw==\n", "q w==", "qw==qw==", "="]],
    ["base64url", ["qw==", "qx", "+/8", "q", " qw", "qw\n", "qŷ"]],
  ] as const)("read only the one spelling of %s", async ([encoding, respellings]) => {
    for (const text of respellings) expect(await agreed((p) => p.fromText(text, encoding))).toBeUndefined();
    const nearly = fc.string({ unit: fc.constantFrom(..."Aa0fgQw+/-_= \n"), maxLength: 8 });
    await fc.assert(
      fc.asyncProperty(fc.uint8Array(), nearly, async (bytes, other) => {
        const text = (await agreed((p) => p.toText(bytes, encoding))) as string;
        expect(await agreed((p) => p.fromText(text, encoding))).toBe(hex(bytes));
        await agreed((p) => p.fromText(other, encoding));
      }),
      { numRuns: 400 },
    );
  });

  test.for([sodium, noble])("never repeat random bytes, nor change ones already given (%#)", (provider) => {
    const drawn = Array.from({ length: 600 }, () => provider.randomBytes(32));
    expect(new Set(drawn.map(hex)).size).toBe(600);
  });
});

test("u64 is big-endian for every safe integer", () =>
  fc.assert(
    fc.property(fc.maxSafeNat(), (value) => {
      expect(Buffer.from(u64(value)).readBigUInt64BE()).toBe(BigInt(value));
      expect(readU64(joined(filled(3, 9), u64(value)), 3)).toBe(value);
    }),
  ));

test("splitBytes leaves nothing over", () => {
  expect(splitBytes(unhex("01020304"), 2)?.map(hex)).toEqual(["0102", "0304"]);
  expect(splitBytes(unhex("010203"), 2)).toBeUndefined();
});
