import type { SelloError } from "../error.ts";

const QUIET_MS = 60_000;
/** A log chooses some codes, and could otherwise flood stderr with new ones. */
const MAX_LINES_A_MINUTE = 20;

/** Passes problems to `onError` or, without one, to stderr: over stdio, MCP owns stdout. It never throws. */
export function createReporter(onError?: (error: SelloError) => void): (error: SelloError) => void {
  const said = new Set<string>();

  function print({ code, message }: SelloError): void {
    if (said.has(code) || said.size >= MAX_LINES_A_MINUTE) return;
    said.add(code);
    setTimeout(() => said.delete(code), QUIET_MS).unref();
    // Part of the text may be a log's, and must not act on a terminal or forge a line.
    console.error(`sello: ${message} [${code}]`.replace(/[\p{C}\p{Zl}\p{Zp}]/gu, " "));
  }

  return (error) => {
    try {
      Promise.resolve((onError ?? print)(error)).catch(() => print(error));
    } catch {
      print(error);
    }
  };
}
