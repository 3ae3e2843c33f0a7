/**
 * A failure that this package expects and can explain. `code` is stable, and
 * `message` says what was wrong, where, and what to do next.
 */
export class SelloError extends Error {
  override name = "SelloError";
  readonly code: string;

  constructor(code: string, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** The text of anything thrown. */
export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}

/** Lets a caller report an expected failure and go on. Anything else is a bug, and is thrown again. */
export function expected(thrown: unknown): SelloError {
  if (thrown instanceof SelloError) return thrown;
  throw thrown;
}
