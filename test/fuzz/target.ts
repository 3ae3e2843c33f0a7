import { readFileSync } from "node:fs";
import type { Random } from "./random.ts";

// biome-ignore lint/suspicious/noExplicitAny: mutations give values of any shape
export type Loose = any;

/** One parser, with its inputs and its oracles. */
export interface Target {
  /** Its weight in a run. Slow parsers get fewer. */
  share: number;
  make(random: Random): Loose;
  /** Refuses by throwing a `SelloError` or returning undefined. To throw anything else is a finding. */
  read(input: Loose): unknown;
  /** Throws if what was read should have been refused, or means something else. */
  accepted(result: Loose, input: Loose): unknown;
  /** Throws if it should have been accepted. */
  refused?(input: Loose): unknown;
}

export function vectors(suite: string): { input: Loose; expected: Loose }[] {
  const file = new URL(`../../test-vectors/${suite}.json`, import.meta.url);
  const { common, cases } = JSON.parse(readFileSync(file, "utf8"));
  return cases.map(({ input, expected }) => ({ input: { ...common, ...input }, expected }));
}

export const inputsOf = (suite: string) => vectors(suite).map(({ input }) => input);

export const validInputsOf = (suite: string) =>
  vectors(suite).flatMap(({ input, expected }) => (expected.error || expected.faults?.length ? [] : input));

export function must(condition: unknown, claim: string): void {
  if (!condition) throw new Error(`it is false that ${claim}`);
}

export const isSame = (a: Uint8Array, b: Uint8Array) => Buffer.compare(a, b) === 0;
