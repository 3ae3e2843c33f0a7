import { mutateText, repeatedly } from "./mutate-bytes.ts";
import type { Random } from "./random.ts";
import type { Loose } from "./target.ts";

const NAMES = ["__proto__", "constructor", "toString", "toJSON", "length", "hash", "revoked", "", "0", "é"];
const VALUES = [
  ...'null true false 0 -0 -1 1.5 1e999 1e21 4294967296 9007199254740991 9007199254740993 "" "0"'.split(" "),
  ...'[] {} [null] [[]] [{}] "\\ud800" "\\u0000" "__proto__" "constructor" {"length":1e9}'.split(" "),
  '{"toString":0,"valueOf":0}',
  '[{"toString":0}]',
  '{"__proto__":{"a":1}}',
];

/** JSON as text can have it: with members in order, perhaps twice, and numbers that no double holds. */
type Node = { text: string } | { isArray: boolean; members: [string, Node][] };

/** The text of a changed copy. It is nearly always valid JSON, so that it gets past `JSON.parse`. */
export function mutateJson(random: Random, seed: unknown): string {
  if (random.oneIn(12)) return mutateText(random, JSON.stringify(seed, null, random.pick([0, 1])));
  return write(repeatedly(random, treeOf(seed), (tree) => change(random, tree)));
}

function treeOf(value: Loose): Node {
  if (typeof value !== "object" || value === null) return { text: JSON.stringify(value) ?? "null" };
  const members = Object.entries(value).map(([name, held]): [string, Node] => [name, treeOf(held)]);
  return { isArray: Array.isArray(value), members };
}

function write(node: Node): string {
  if ("text" in node) return node.text;
  if (node.isArray) return `[${node.members.map(([, item]) => write(item))}]`;
  return `{${node.members.map(([name, held]) => `${JSON.stringify(name)}:${write(held)}`)}}`;
}

function change(random: Random, tree: Node): Node {
  const root: [string, Node][] = [["", tree]];
  const places: { among: [string, Node][]; at: number }[] = [];
  (function list(among: [string, Node][]) {
    for (const [at, [, node]] of among.entries()) {
      places.push({ among, at });
      if ("members" in node) list(node.members);
    }
  })(root);
  const { among, at } = random.pick(places);
  const [name, node] = among[at];
  const other = random.pick(places);
  const [otherName, otherNode] = other.among[other.at];
  const odd = { text: random.pick(VALUES) };
  const set = (text: string) => among.splice(at, 1, [name, { text }]);
  const nudge = () => {
    const text = write(node);
    if (/^"[^\\]*"$/.test(text)) return set(JSON.stringify(mutateText(random, text.slice(1, -1))));
    set(/^\d+$/.test(text) ? String(Number(text) + random.pick([1, -1, 2, 256])) : odd.text);
  };
  const depth = random.oneIn(20) ? random.pick([510, 513, 20_000]) : 1;
  random.pick([
    nudge,
    nudge,
    () => set(odd.text),
    () => set(odd.text),
    () => set(write(otherNode)),
    () => set("[".repeat(depth) + write(node) + "]".repeat(depth)),
    () => among.splice(at, 1),
    () => among.splice(at, 0, [name, random.pick([odd, { text: write(node) }])]),
    () => among.splice(at, 0, [random.pick([otherName, random.pick(NAMES)]), odd]),
    () => among.reverse(),
  ])();
  return root[0]?.[1] ?? odd;
}
