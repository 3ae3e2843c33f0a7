import { isObject } from "../json.ts";
import { isUnassigned, namedObjects, type Receipt } from "./receipt.ts";

export interface Period {
  start: string;
  end: string;
}

/** What one receipt adds to a coverage declaration. */
export interface Usage extends Period {
  decision: string;
  objects: string[];
  isUnassigned: boolean;
}

export function usageOf(receipt: Receipt): Usage {
  const { start, end } = isObject(receipt.period) ? receipt.period : { start: null, end: null };
  return {
    start: typeof start === "string" ? start : receipt.ts,
    end: typeof end === "string" ? end : receipt.ts,
    decision: receipt.policy.decision,
    objects: namedObjects(receipt),
    isUnassigned: isUnassigned(receipt),
  };
}

/** By instant, or as text where one is no time at all, which the schema allows. */
export function isBefore(a: string, b: string): boolean {
  const difference = Date.parse(a) - Date.parse(b);
  return Number.isNaN(difference) ? a < b : difference < 0;
}
