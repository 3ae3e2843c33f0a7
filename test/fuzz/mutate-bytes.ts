import type { Random } from "./random.ts";

const EDGES = [0, 1, 8, 10, 13, 0x17, 0x18, 0x1b, 0x20, 0x5f, 0x7f, 0x80, 0x9b, 0xbf, 0xc0, 0xf0, 0xf3, 0xff];
const MARKS = [...'\n\r\t \0+/=-_.#%:,\\"{}[]09Ae—é😀\ufeff\u00a0\u2028\u0085\ufffd\ud800', "\n\n", "\r\n"];
const NUMBERS = [
  ..."0 00 01 -1 +1 1.0 1e3 0x10 63 64 255 256 257 4294967296 9007199254740991 9007199254740992".split(" "),
  "9".repeat(400),
];

/** One change, or now and then a few. */
export function repeatedly<T>(random: Random, value: T, change: (value: T) => T): T {
  const changed = change(value);
  return random.oneIn(3) ? repeatedly(random, changed, change) : changed;
}

export function mutateBytes(random: Random, seed: Uint8Array): Buffer {
  return repeatedly(random, Buffer.from(seed), (bytes) => {
    const at = random.below(bytes.length + 1);
    const end = at + 1 + random.below(random.pick([1, 8, 40]));
    const put = (part: ArrayLike<number>, resume: number) =>
      Buffer.concat([bytes.subarray(0, at), Uint8Array.from(part), bytes.subarray(resume)]);
    const slice = bytes.subarray(at, end);
    return random.pick([
      () => put([bytes[at] ^ (1 << random.below(8))], at + 1),
      () => put([bytes[at] + random.pick([1, -1])], at + 1),
      () => put([random.pick(EDGES)], at + 1),
      () => put([random.below(256)], at),
      () => put([], end),
      () => put([], bytes.length),
      () => put(slice, at),
      () => put(Buffer.alloc(slice.length, random.pick([0, 0xff])), end),
      () => put(Buffer.alloc(random.below(random.oneIn(20) ? 20_000 : 100), slice[0] ?? 0), at),
      () => Buffer.concat([bytes, Uint8Array.of(random.pick(EDGES))]),
    ])();
  });
}

/** Changes lines, words, numbers and characters, and the bytes under hex and base64. */
export function mutateText(random: Random, seed: string, donor = seed): string {
  return repeatedly(random, seed, (text) => {
    const at = random.pick([0, text.length, ...Array(6).fill(random.below(text.length))]);
    const put = (part: string, resume = at) => text.slice(0, at) + part + text.slice(resume);
    const inOne = (pattern: RegExp, change: (found: string) => string) => {
      const found = random.pick([...text.matchAll(pattern)]);
      if (!found) return put(random.pick(MARKS));
      return text.slice(0, found.index) + change(found[0]) + text.slice(found.index + found[0].length);
    };
    const anyOf = (pattern: RegExp) => random.pick(donor.match(pattern) ?? [""]);
    const under = (encoding: BufferEncoding) => (found: string) =>
      mutateBytes(random, Buffer.from(found, encoding)).toString(encoding);
    return random.pick([
      () => put(random.pick(MARKS)),
      () => put(random.pick(MARKS), at + 1),
      () => put("", at + 1),
      () => put("", text.length),
      // A long run and then something else is what makes a pattern backtrack.
      () => put(`${random.pick([...MARKS, "eyJ"]).repeat(random.oneIn(30) ? 30_000 : 3)}!`),
      () => inOne(/^.*\n/gm, (line) => random.pick(["", line + line, line + anyOf(/^.*\n/gm)])),
      () => inOne(/^.*\n/gm, () => anyOf(/^.*\n/gm)),
      () => inOne(/\S+/g, (word) => random.pick([anyOf(/\S+/g), `${word} ${word}`, word.toUpperCase()])),
      () => inOne(/\b\d+\b/g, (found) => random.pick([random.pick(NUMBERS), String(Number(found) + 1)])),
      () => inOne(/[\w+/]{20,}=*/g, under("base64")),
      () => inOne(/[\w-]{20,}/g, under(random.pick(["hex", "base64url"]))),
      () => inOne(/\w=/g, (end) => `${String.fromCharCode(end.charCodeAt(0) + 1)}=`),
    ])();
  });
}
