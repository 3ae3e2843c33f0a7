import { hashText, type Receipt } from "./receipt.ts";

/** The shapes that objects have had at one kind of place in a receipt, by their first name. */
interface Place {
  unhashed: string[];
  shapes: Map<string | undefined, Shape[]>;
}

/** How one list of member names is written. */
interface Shape {
  names: string[];
  /** In canonical order: where each value is among `names`, and the text before it. */
  members: { at: number; prefix: string; quotedPrefix: string; place: Place }[];
}

/** A chain has a few dozen shapes. These bound what one with endless names can cost. */
const MAX_SHAPES = 1024;
const MAX_SHAPES_A_NAME = 16;
const MAX_SHAPE_CHARACTERS = 1024;

const TOP: Place = { unhashed: ["hash", "sig", "anchor"], shapes: new Map() };
const CHAIN: Place = { unhashed: ["hash"], shapes: new Map() };
const ELSEWHERE: Place = { unhashed: [], shapes: new Map() };
let kept = 0;

/**
 * `receiptHash` at a third of the cost, for a receipt parsed from UTF-8 without a backslash. No string
 * in it needs an escape, and its objects have the same names as the last receipt's, already sorted.
 * It stands beside `canonicalJson` only because that would add a sixth to the time that a chain takes
 * to verify. Nothing is signed by it, and a property test and the fuzzer hold the two equal.
 */
export function plainReceiptHash(receipt: Receipt): string {
  return hashText(write(receipt, TOP));
}

/** One function: V8 inlines several that call each other many times over, and each thread pays for that. */
function write(value: unknown, place: Place): string {
  if (typeof value === "string") return `"${value}"`;
  if (typeof value !== "object" || value === null) return String(value);
  if (Array.isArray(value)) {
    let text = "[";
    for (let i = 0; i < value.length; i++) text += (i > 0 ? "," : "") + write(value[i], ELSEWHERE);
    return `${text}]`;
  }
  const names = Object.keys(value);
  const values = Object.values(value);
  let text = "{";
  for (const member of (knownShape(names, place) ?? newShape(names, place)).members) {
    const item = values[member.at];
    text +=
      typeof item === "string" ? `${member.quotedPrefix}${item}"` : member.prefix + write(item, member.place);
  }
  return `${text}}`;
}

function knownShape(names: string[], { shapes }: Place): Shape | undefined {
  return shapes
    .get(names[0])
    ?.find(
      (shape) => shape.names.length === names.length && shape.names.every((name, i) => name === names[i]),
    );
}

function newShape(names: string[], place: Place): Shape {
  const members = names
    .map((name, at) => ({ name, at }))
    .filter(({ name }) => !place.unhashed.includes(name))
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .map(({ name, at }, i) => {
      // `join` makes one flat string. A template would make a tree of pieces, walked again for each receipt.
      const prefix = [i > 0 ? ',"' : '"', name, '":'].join("");
      return {
        at,
        prefix,
        quotedPrefix: [prefix, '"'].join(""),
        place: place === TOP && name === "chain" ? CHAIN : ELSEWHERE,
      };
    });
  const shape = { names, members };
  const known = place.shapes.get(names[0]) ?? [];
  if (kept < MAX_SHAPES && known.length < MAX_SHAPES_A_NAME && names.join().length < MAX_SHAPE_CHARACTERS) {
    place.shapes.set(names[0], [...known, shape]);
    kept++;
  }
  return shape;
}
