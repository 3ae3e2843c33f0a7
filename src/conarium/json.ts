import { messageOf } from "../error.ts";
import type { JsonObject } from "../json.ts";
import { MAX_JSON_DEPTH } from "../limits.ts";
import { ConariumError } from "./failure.ts";

const STRING = /"[^"\\]*(?:\\.[^"\\]*)*"/g;

/**
 * `JSON.parse`, less what JCS forbids. Of two members with one name it would keep the last, and it
 * reads 1e999 as a value that is written `null`: either lets signed text show what nobody signed.
 */
export function parseJson(text: string, where: string): unknown {
  try {
    const value: unknown = JSON.parse(text);
    const members = countMembers(value, 0);
    if (members !== countNameEnds(text) && members !== text.replace(STRING, "").split(":").length - 1)
      throw new Error("an object has two members with the same name");
    return value;
  } catch (thrown) {
    throw new ConariumError("input-invalid", `${where} is not valid JSON: ${messageOf(thrown)}`);
  }
}

function countMembers(value: unknown, depth: number): number {
  if (typeof value === "number" && !Number.isFinite(value)) throw new Error("a number is out of range");
  if (typeof value !== "object" || value === null) return 0;
  if (depth === MAX_JSON_DEPTH) throw new Error(`it nests deeper than ${MAX_JSON_DEPTH}`);
  let count = 0;
  if (Array.isArray(value)) for (const item of value) count += countMembers(item, depth + 1);
  else for (const name in value) count += 1 + countMembers((value as JsonObject)[name], depth + 1);
  return count;
}

/** Colons after a quote or white space: quick to count, and never fewer than the names in the text. */
function countNameEnds(text: string): number {
  let count = 0;
  for (let at = text.indexOf(":"); at >= 0; at = text.indexOf(":", at + 1))
    if (text.charCodeAt(at - 1) <= 0x22) count++;
  return count;
}
