import fc from "fast-check";
import { expect, test } from "vitest";
import { concat } from "../../src/crypto/bytes.ts";
import { encodeCbor } from "../../src/receipt/cbor.ts";
import { parseEnvelope } from "../../src/receipt/envelope.ts";
import { encodeLeaf } from "../../src/tlog/leaf.ts";
import { hashLeaf } from "../../src/tlog/merkle.ts";
import { LeafFault, Replay } from "../../src/tlog/replay.ts";
import { FAULTS, headerOf, TIME, tiledLog, unsigned } from "./tiled-log.ts";

function play(leaves: Uint8Array[], replay = new Replay(), now = TIME) {
  for (const bytes of leaves) replay.add({ bytes, hash: hashLeaf(bytes) }, now);
  return replay;
}

test.each(Object.entries(FAULTS))("%s names the first bad leaf, which changes nothing", (code, spoil) => {
  const { leaves } = spoil(tiledLog().batch(300));
  const replay = new Replay();
  expect(() => play(leaves, replay).checkEnd()).toThrow(expect.objectContaining({ code, index: 303 }));
  const good = leaves.slice(0, code === "last-leaf-not-index" ? 304 : 303);
  expect(replay.snapshot()).toEqual(play(good).snapshot());
});

test("a log must begin with an index, of nothing", () => {
  const fault = (code: string) => expect.objectContaining({ code, index: 0 });
  expect(() => play(tiledLog().receipt().leaves)).toThrow(fault("first-leaf-not-index"));
  expect(() => new Replay().checkEnd()).toThrow(fault("first-leaf-not-index"));
  expect(() => play(tiledLog().index({ root: new Uint8Array(32) }).leaves)).toThrow(
    fault("index-root-wrong"),
  );
});

test("a leaf may be a minute ahead, and no more", () => {
  const { leaves } = tiledLog().batch(1);
  expect(play(leaves, new Replay(), TIME - 60_000).size).toBe(3);
  expect(() => play(leaves, new Replay(), TIME - 60_001)).toThrow(/ahead/);
});

test("a receipt of a later version, algorithm, size or tagging passes", () => {
  const reference = new Uint8Array(32).fill(9);
  const header = encodeCbor(
    new Map<number, unknown>([
      [1, -49],
      [-65537, "2.0.0"],
      [-65538, reference],
    ]),
  );
  const envelope = encodeCbor([header, { later: 1 }, new Uint8Array(20_000), new Uint8Array(2420)]);
  expect(() => parseEnvelope(envelope)).toThrow();
  const log = tiledLog().index().receipt({ reference, envelope });
  log.receipt({ reference, envelope: concat(Uint8Array.of(0xd2), envelope) }).index();
  expect(play(log.leaves).receipts).toBe(2);
});

test("a header with two references has none", () => {
  const entry = (fill: number) => concat(encodeCbor(-65538), encodeCbor(new Uint8Array(32).fill(fill)));
  const envelope = unsigned(concat(Uint8Array.of(0xa2), entry(1), entry(2)));
  expect(() => play(tiledLog().index().receipt({ envelope }).leaves)).toThrow(/no token reference/);
});

test("a damaged envelope is a leaf fault, or has the reference that an owner reads", () => {
  const good = unsigned(headerOf(new Uint8Array(32).fill(5)));
  const [first] = tiledLog().index().leaves as [Uint8Array];
  fc.assert(
    fc.property(fc.nat(good.length - 1), fc.nat(255), (at, byte) => {
      const envelope = good.with(at, byte);
      const bytes = encodeLeaf({ type: "receipt", time: TIME, envelope });
      const attempt = <T>(run: () => T) => {
        try {
          return run();
        } catch (thrown) {
          return thrown as Error;
        }
      };
      const replayed = attempt(() => play([first]).add({ bytes, hash: hashLeaf(bytes) }, TIME));
      const parsed = attempt(() => parseEnvelope(envelope));
      if (!(parsed instanceof Error))
        expect(replayed).toMatchObject({ reference: parsed.header.tokenReference });
      else if (replayed instanceof Error) expect(replayed).toBeInstanceOf(LeafFault);
    }),
    { numRuns: 300 },
  );
});

test("a snapshot taken at any leaf goes on as the replay would, and a damaged one is refused", () => {
  const { leaves } = tiledLog()
    .batch(20)
    .batch(1, TIME + 1)
    .batch(30, TIME + 2);
  const whole = Buffer.from(play(leaves).snapshot());
  for (let cut = 0; cut <= leaves.length; cut++) {
    const snapshot = play(leaves.slice(0, cut)).snapshot();
    expect(
      whole.equals(play(leaves.slice(cut), Replay.restore(snapshot) ?? expect.unreachable()).snapshot()),
    ).toBe(true);
    expect(Replay.restore(snapshot.with(cut, (snapshot[cut] as number) ^ 1))).toBeUndefined();
    expect(Replay.restore(snapshot.subarray(0, cut))).toBeUndefined();
  }
});
