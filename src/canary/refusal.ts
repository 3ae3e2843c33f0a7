import { messageOf, SelloError } from "../error.ts";

/** The canary's refusal of a request. Its message may be shown to the agent. */
export class CanaryRefused extends SelloError {
  override name = "CanaryRefused";
  /** The HTTP status that says the same. */
  readonly status: number;
  readonly retryAfterSeconds: number | undefined;

  constructor(status: number, code: string, message: string, retryAfterSeconds?: number) {
    super(code, message);
    this.status = status;
    this.retryAfterSeconds = retryAfterSeconds;
  }

  /** The code as Occam's clients spell it. */
  get wireCode(): string {
    return this.code.replaceAll("-", "_");
  }
}

export function invalidArguments(message: string): CanaryRefused {
  return new CanaryRefused(400, "invalid-arguments", message);
}

/** What went wrong inside is for the operator alone: it may name a path. */
export function unavailable(cause: unknown, report: (error: SelloError) => void): CanaryRefused {
  report(new SelloError("canary-unavailable", `the canary failed: ${messageOf(cause)}`, { cause }));
  return new CanaryRefused(503, "canary-unavailable", "the canary cannot answer just now; try again later");
}
