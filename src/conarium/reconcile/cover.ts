import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { LRUCache } from "lru-cache";
import { isObject, type JsonObject } from "../../json.ts";
import { ConariumError } from "../failure.ts";
import { parseJson } from "../json.ts";
import { isDenied, isUnassigned, namedObjects } from "../receipt.ts";
import { chainFiles } from "../receipt-files.ts";
import { createSplitter } from "../split.ts";
import type { Catalog, TableId } from "./catalog.ts";
import { parseInstant, TIME_ADVICE } from "./time.ts";
import type { Window } from "./window.ts";

/** A receipt none of whose objects the database saw used. */
export interface Unobserved {
  objects: string[];
  tool: string | null;
  ts: string;
}

/** What the receipts say about a window. Denied ones say nothing but their number. */
export interface Cover {
  /** How many receipts in the window name each table. */
  inside: Map<TableId, number>;
  /** How far outside the window each table's nearest other receipt is, in milliseconds. */
  nearest: Map<TableId, number>;
  unobserved: Unobserved[];
  counts: { inWindow: number; outOfWindow: number; unassigned: number; denied: number };
  /** Of the very bytes that were read, since a live chain grows. */
  digest: string;
}

const MAX_REMEMBERED_NAMES = 10_000;

/** Streams the receipts. It keeps a number for each table, and of a receipt only what it must report. */
export async function readCover(
  target: string,
  { start, end }: Window,
  catalog: Catalog,
  active: Set<TableId>,
): Promise<Cover> {
  const counts = { inWindow: 0, outOfWindow: 0, unassigned: 0, denied: 0 };
  const cover: Omit<Cover, "digest"> = { inside: new Map(), nearest: new Map(), unobserved: [], counts };
  const known = new LRUCache<string, TableId>({ max: MAX_REMEMBERED_NAMES });

  function tablesOf(receipt: JsonObject, objects: string[]): Set<TableId> {
    const sources = sourcesOf(receipt);
    const tables = new Set<TableId>();
    for (const object of objects) {
      const source = sources.get(object);
      const key = `${object.length} ${object}${source ?? ""}`;
      let table = known.get(key);
      if (table === undefined) {
        table = catalog.tableOf(object, source);
        known.set(key, table);
      }
      tables.add(table);
    }
    return tables;
  }

  function add(receipt: JsonObject, where: string): void {
    const { ts, request } = receipt;
    const time = typeof ts === "string" ? parseInstant(ts) : undefined;
    if (time === undefined)
      throw new ConariumError("input-invalid", `${where} has no usable ts; ${TIME_ADVICE}`);
    const distance = Math.max(start - time, time - end, 0);
    counts[distance === 0 ? "inWindow" : "outOfWindow"]++;
    if (isDenied(receipt)) {
      if (distance === 0) counts.denied++;
      return;
    }
    const objects = namedObjects(receipt);
    const tables = tablesOf(receipt, objects);
    if (distance > 0) {
      for (const table of tables)
        if (active.has(table))
          cover.nearest.set(table, Math.min(distance, cover.nearest.get(table) ?? Infinity));
      return;
    }
    if (isUnassigned(receipt)) counts.unassigned++;
    for (const table of tables) cover.inside.set(table, (cover.inside.get(table) ?? 0) + 1);
    if (tables.size > 0 && ![...tables].some((table) => active.has(table))) {
      const tool = isObject(request) && typeof request.tool === "string" ? request.tool : null;
      cover.unobserved.push({ objects, tool, ts: ts as string });
    }
  }

  const bytes = createHash("sha256");
  for (const file of await chainFiles(target)) {
    const split = createSplitter(file);
    const take = (chunk: Buffer, isLast: boolean): void => {
      bytes.update(chunk);
      for (const { text, line } of split(chunk, isLast)) {
        const where = `${file} line ${line}`;
        add(parseJson(text, where) as JsonObject, where);
      }
    };
    for await (const chunk of createReadStream(file)) take(chunk, false);
    take(Buffer.alloc(0), true);
  }
  return { ...cover, digest: `sha256:${bytes.digest("hex")}` };
}

function sourcesOf({ dataRefs }: JsonObject): Map<unknown, string> {
  const sources = new Map<unknown, string>();
  for (const ref of Array.isArray(dataRefs) ? dataRefs : [])
    if (isObject(ref) && typeof ref.source === "string") sources.set(ref.object, ref.source);
  return sources;
}
