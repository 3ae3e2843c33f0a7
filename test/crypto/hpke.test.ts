import { Chacha20Poly1305 } from "@hpke/chacha20poly1305";
import { CipherSuite, DhkemX25519HkdfSha256, HkdfSha256 } from "@hpke/core";
import fc from "fast-check";
import { expect, test } from "vitest";
import { utf8 } from "../../src/crypto/bytes.ts";
import { hpkeOpen, hpkeSeal, x25519KeyPair } from "../../src/crypto/hpke.ts";
import { filled, flipped, hex, joined, unhex } from "../receipt/fixtures.ts";

const owner = x25519KeyPair(unhex("8057991eef8f1f1af18f4a9491d16a1ce333f695d4db8e38da75975c4478e0fb"));
const context = { info: utf8("Ode on a Grecian Urn"), aad: utf8("Count-0") };
const text = utf8("Beauty is truth, truth beauty");

test("RFC 9180 A.2.1 is reproduced and opened", async () => {
  const ephemeral = x25519KeyPair(unhex("f4ec9b33b792c372c1d2c2063507b684ef925b8c75a42dbcbf57d63ccd381600"));
  const enc = "1afa08d3dec047a643885163f1180476fa7ddb54c6a8029ea33f95796bf2ac4a";
  const ct = "1c5250d8034ec2b784ba2cfd69dbdb8af406cfe3ff938e131f0def8c8b60b4db21993c62ce81883d2dd1b51a28";
  expect(hex(owner.publicKey)).toBe("4310ee97d88cc1f088a5576c77ab0cf5c3ac797f3d95139c6c84b5429c59662a");
  expect(hex(await hpkeSeal(owner.publicKey, text, context, ephemeral))).toBe(enc + ct);
  expect(hex((await hpkeOpen(owner, unhex(enc + ct), context)) as Uint8Array)).toBe(hex(text));
});

test("stock @hpke/core opens what we seal, and the other way round", async () => {
  const stock = new CipherSuite({
    kem: new DhkemX25519HkdfSha256(),
    kdf: new HkdfSha256(),
    aead: new Chacha20Poly1305(),
  });
  const recipientKey = await stock.kem.deserializePrivateKey(owner.privateKey);
  const recipientPublicKey = await stock.kem.deserializePublicKey(owner.publicKey);
  const bytes = fc.uint8Array({ maxLength: 700, size: "max" });
  await fc.assert(
    fc.asyncProperty(bytes, bytes, bytes, async (plain, info, aad) => {
      const ours = await hpkeSeal(owner.publicKey, plain, { info, aad });
      const opened = await stock.open({ recipientKey, enc: ours.slice(0, 32), info }, ours.slice(32), aad);
      expect(hex(new Uint8Array(opened))).toBe(hex(plain));
      const { enc, ct } = await stock.seal({ recipientPublicKey, info }, plain, aad);
      const theirs = joined(new Uint8Array(enc), new Uint8Array(ct));
      expect(hex((await hpkeOpen(owner, theirs, { info, aad })) as Uint8Array)).toBe(hex(plain));
    }),
    { numRuns: 15 },
  );
});

test("nothing opens under another key, info or aad, or once changed or cut", async () => {
  const sealed = await hpkeSeal(owner.publicKey, text, context);
  expect(await hpkeOpen(owner, sealed, context)).toBeDefined();
  expect(await hpkeOpen(x25519KeyPair(), sealed, context)).toBeUndefined();
  expect(await hpkeOpen(owner, sealed, { ...context, info: flipped(context.info) })).toBeUndefined();
  expect(await hpkeOpen(owner, sealed, { ...context, aad: flipped(context.aad) })).toBeUndefined();
  const highBit = sealed.map((byte, i) => (i === 31 ? byte | 0x80 : byte));
  const lowOrder = joined(filled(32, 0), sealed.subarray(32));
  const cut = [0, 31, 32, 47, 48, sealed.length - 1].map((length) => sealed.subarray(0, length));
  for (const changed of [highBit, lowOrder, flipped(sealed, 0), flipped(sealed, 40), ...cut])
    expect(await hpkeOpen(owner, changed, context)).toBeUndefined();
});

test("seals and openings that overlap keep their own keys and contexts", async () => {
  const cases = Array.from({ length: 12 }, (_, i) => ({
    plain: filled(40, i),
    info: filled(9, i % 3),
    aad: filled(5, i),
  }));
  const sealed = await Promise.all(cases.map((one) => hpkeSeal(owner.publicKey, one.plain, one)));
  const opened = await Promise.all(cases.map((one, i) => hpkeOpen(owner, sealed[i], one)));
  expect(opened.map((bytes) => bytes && hex(bytes))).toEqual(cases.map(({ plain }) => hex(plain)));
  expect(new Set(sealed.map((bytes) => hex(bytes.subarray(0, 32)))).size).toBe(cases.length);
});

test("sealing to a low-order key fails", async () => {
  await expect(hpkeSeal(filled(32, 0), text, context)).rejects.toThrow();
});
