import { SelloError } from "../error.ts";

/** The exit code that Conarium's specification gives each kind of failure. */
export const EXIT_CODES = {
  unexpected: 1,
  "cannot-begin": 2,
  "hash-mismatch": 10,
  "chain-broken": 11,
  "seq-gap": 12,
  "signature-invalid": 13,
  "anchor-invalid": 14,
  "anchor-unchecked": 15,
  "input-invalid": 20,
  "coverage-inconsistent": 30,
  unreconciled: 40,
  indeterminate: 41,
  "stamp-failed": 50,
} as const;

export type FailureKind = keyof typeof EXIT_CODES;

interface FailureDetails {
  /** The receipt's place in the whole chain, from 0. */
  index?: number;
  file?: string;
  expected?: string | number | null;
  found?: string | number | null;
  gaps?: { expectedSeq: number; foundSeq: number }[];
}

/** What every tool prints under `--json` when it fails. */
export interface Failure extends FailureDetails {
  ok: false;
  code: number;
  message: string;
}

/** A failure that has an exit code of its own. Any other `SelloError` means that the run could not begin. */
export class ConariumError extends SelloError {
  declare readonly code: FailureKind;
  readonly details: FailureDetails;

  constructor(code: FailureKind, message: string, details: FailureDetails = {}) {
    super(code, message);
    this.details = details;
  }
}

/** An expected failure as a result. Anything else is a bug, and is thrown again. */
export function failureOf(thrown: unknown): Failure {
  if (thrown instanceof ConariumError)
    return { ok: false, code: EXIT_CODES[thrown.code], message: thrown.message, ...thrown.details };
  if (thrown instanceof SelloError || (thrown instanceof Error && "syscall" in thrown))
    return { ok: false, code: EXIT_CODES["cannot-begin"], message: thrown.message };
  throw thrown;
}
