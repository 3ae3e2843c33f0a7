import type { JsonObject } from "./json.ts";
import { hashText, type Receipt } from "./receipt.ts";

/** How one list of member names is written. */
interface Shape {
  names: string[];
  /** In canonical order: where each value is among `names`, and the text before it. */
  members: { at: number; prefix: string }[];
}

/** A chain has a few dozen shapes. These bound what one with endless names can cost. */
const MAX_SHAPES = 1024;
const MAX_SHAPES_A_NAME = 16;
const MAX_SHAPE_CHARACTERS = 1024;

type Writer = (object: JsonObject) => string;

const writeAny = createWriter([]);
const writeChain = createWriter(["hash"]);
const writeReceipt = createWriter(["hash", "sig", "anchor"], "chain");

/**
 * `receiptHash` at a third of the cost, for a receipt parsed from UTF-8 without a backslash. No string
 * in it needs an escape, and its objects have the same names as the last receipt's, already sorted.
 */
export function plainReceiptHash(receipt: Receipt): string {
  return hashText(writeReceipt(receipt));
}

function write(value: unknown): string {
  if (typeof value === "string") return `"${value}"`;
  if (typeof value !== "object" || value === null) return String(value);
  if (!Array.isArray(value)) return writeAny(value as JsonObject);
  let text = "[";
  for (let i = 0; i < value.length; i++) text += i > 0 ? `,${write(value[i])}` : write(value[i]);
  return `${text}]`;
}

function createWriter(omitted: string[], chainName?: string): Writer {
  const byFirstName = new Map<string | undefined, Shape[]>();
  let kept = 0;

  function shapeOf(names: string[]): Shape {
    const known = byFirstName.get(names[0]) ?? [];
    for (const shape of known) if (isSame(shape.names, names)) return shape;
    const members = names
      .map((name, at) => ({ name, at }))
      .filter(({ name }) => !omitted.includes(name))
      .sort((a, b) => (a.name < b.name ? -1 : 1))
      .map(({ name, at }, i) => ({ at, prefix: `${i > 0 ? "," : ""}"${name}":` }));
    const shape = { names, members };
    if (kept < MAX_SHAPES && known.length < MAX_SHAPES_A_NAME && names.join().length < MAX_SHAPE_CHARACTERS) {
      byFirstName.set(names[0], [...known, shape]);
      kept++;
    }
    return shape;
  }

  return (object) => {
    const { names, members } = shapeOf(Object.keys(object));
    const values = Object.values(object);
    let text = "{";
    for (const { at, prefix } of members)
      text += prefix + (names[at] === chainName ? writeChain(values[at] as JsonObject) : write(values[at]));
    return `${text}}`;
  };
}

function isSame(a: string[], b: string[]): boolean {
  if (a.length !== b.length) return false;
  for (let i = 0; i < a.length; i++) if (a[i] !== b[i]) return false;
  return true;
}
