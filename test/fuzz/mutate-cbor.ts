import { encode, Token, Type } from "cborg";
import { decodeCbor, Float, Tagged } from "../../src/receipt/cbor.ts";
import { mutateBytes, mutateText, repeatedly } from "./mutate-bytes.ts";
import type { Random } from "./random.ts";
import type { Loose } from "./target.ts";

const VALUES = [
  ...[0, 1, 2, 4, -8, 23, 24, 256, 2 ** 32, -65536, -65537, -65700, -262145, 2n ** 63n, -(2n ** 64n)],
  ...[2 ** 53 - 1, 2n ** 53n, -(2n ** 53n), null, true, "", "\ufeffa", "__proto__", "denied", "0.1.1"],
  ...[-8, -0, 1.5, 1e300, 2 ** -24, Number.NaN, Number.POSITIVE_INFINITY].map((value) => new Float(value)),
  ...[new Uint8Array(), new Uint8Array(32), [], [4], [new Uint8Array(80)], new Map(), new Tagged(0, "")],
  new Tagged(2, Uint8Array.of(1)),
];

/** A changed copy of one deterministic item: another value, another spelling, or damaged bytes. */
export function mutateCbor(random: Random, seed: Uint8Array): Buffer {
  if (random.oneIn(4)) return mutateBytes(random, seed);
  const value = decodeCbor(seed, "seed", "the seed");
  if (random.oneIn(4)) return writeCbor(value, () => random.oneIn(12));
  return writeCbor(repeatedly(random, value, (each) => change(random, each)));
}

function change(random: Random, value: Loose): unknown {
  if (random.oneIn(8)) return random.pick(VALUES);
  if (random.oneIn(40))
    return Array.from({ length: random.pick([1, 30, 33]) }).reduce((inner) => [inner], value);
  if (typeof value === "string") return Buffer.from(mutateText(random, value)).toString();
  if (value instanceof Uint8Array) return mutateBytes(random, value);
  if (value instanceof Tagged) return new Tagged(random.pick([0, 0, 1]), change(random, value.value));
  if (!(value instanceof Map) && !Array.isArray(value)) return random.pick(VALUES);
  const entries: [unknown, unknown][] = [...value.entries()];
  const at = random.below(entries.length);
  const [key, held] = entries[at] ?? [0, 0];
  random.pick([
    () => entries.splice(at, 1, [key, change(random, held)]),
    () => entries.splice(at, 1, [key, change(random, held)]),
    () => entries.splice(at, 1, [change(random, key), held]),
    () => entries.splice(at, 0, [random.pick(VALUES), random.pick(VALUES)]),
    () => entries.splice(at, 1),
  ])();
  return value instanceof Map ? new Map(entries) : entries.map(([, item]) => item);
}

/** RFC 8949 §4.2.1, written apart from the product's encoder. It breaks a rule wherever `isSloppy` says so. */
export function writeCbor(root: unknown, isSloppy = () => false): Buffer {
  function head(major: number, argument: number | bigint): Buffer {
    const shortest = [24, 2 ** 8, 2 ** 16, 2 ** 32, Infinity].findIndex((bound) => argument < bound);
    const size = Math.min(4, shortest + Number(isSloppy()));
    if (size === 0) return Buffer.of((major << 5) | Number(argument));
    const digits = Buffer.from(argument.toString(16).padStart(2 ** size, "0"), "hex");
    return Buffer.concat([Buffer.of((major << 5) | (23 + size)), digits]);
  }
  function list(major: number, items: Buffer[]): Buffer {
    if (isSloppy()) return Buffer.concat([Buffer.of((major << 5) | 31), ...items, Buffer.of(0xff)]);
    return Buffer.concat([head(major, items.length), ...items]);
  }
  function write(value: Loose): Buffer {
    if (value === null || typeof value === "boolean") return Buffer.of(value === null ? 0xf6 : 0xf4 + +value);
    if (typeof value === "number" || typeof value === "bigint")
      return value < 0 ? head(1, -1n - BigInt(value)) : head(0, value);
    if (typeof value === "string")
      return Buffer.concat([head(3, Buffer.byteLength(value)), Buffer.from(value)]);
    if (value instanceof Uint8Array) return Buffer.concat([head(2, value.length), value]);
    if (value instanceof Tagged) return Buffer.concat([head(6, value.tag), write(value.value)]);
    if (value instanceof Float) {
      const typeEncoders = { number: () => new Token(Type.float, value.value) };
      return Buffer.from(encode(value.value, { float64: isSloppy(), typeEncoders }));
    }
    if (Array.isArray(value)) return list(4, value.map(write));
    const pairs = [...value].map(([key, held]) => Buffer.concat([write(key), write(held)]));
    pairs.sort(Buffer.compare);
    if (isSloppy()) pairs.reverse();
    if (isSloppy()) pairs.unshift(...pairs.slice(0, 1));
    return list(5, pairs);
  }
  return write(root);
}
