import type { Command } from "commander";
import { EXIT_CODES, type Failure, failureOf } from "../src/conarium/failure.ts";
import { printable, printableJson } from "../src/display.ts";
import { messageOf } from "../src/error.ts";
import { withoutSecrets } from "../src/io/secrets.ts";

/**
 * Gives a `sello conarium` command its action, with `--json` and Conarium's exit codes. The action
 * gets commander's arguments and prints its result with `finish`. What it throws is printed here.
 */
export function conariumAction<Args extends unknown[]>(
  command: Command,
  action: (...args: Args) => Promise<void>,
): void {
  const wantsJson = process.argv.some((word) => word === "--json" || word === "--json-v2");
  command
    .option("--json", "print the result as JSON")
    .exitOverride((error) => {
      // Commander has already explained a bad command line on stderr.
      if (wantsJson && error.exitCode !== 0)
        finish({ ok: false, code: EXIT_CODES["cannot-begin"], message: error.message }, true, () => []);
      throw error;
    })
    .action(async (...args) => {
      try {
        await action(...(args as Args));
      } catch (thrown) {
        fail(failureOrBug(thrown), wantsJson);
      }
    });
}

/** Prints a result, as one line of JSON or as the given lines of text, and sets its exit code. */
export function finish<Result extends { code: number }>(
  result: Result,
  json: boolean | undefined,
  lines: (result: Result) => string[],
): void {
  process.exitCode = result.code;
  console.log(json ? printableJson(result, 0) : lines(result).map(printable).join("\n"));
}

/** Prints a failure, and sets its exit code. */
export function fail(failure: Failure, json: boolean | undefined): void {
  process.exitCode = failure.code;
  const message = withoutSecrets(failure.message);
  note(message);
  if (json) console.log(printableJson({ ...failure, message }, 0));
}

/** A remark on stderr, which leaves stdout to the result. */
export function note(text: string): void {
  console.error(`sello: ${printable(text)}`);
}

function failureOrBug(thrown: unknown): Failure {
  try {
    return failureOf(thrown);
  } catch {
    console.error(thrown);
    return { ok: false, code: EXIT_CODES.unexpected, message: `unexpected failure: ${messageOf(thrown)}` };
  }
}
