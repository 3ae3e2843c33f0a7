import { SelloError } from "../error.ts";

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
