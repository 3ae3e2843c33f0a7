import { A2AError } from "@a2a-js/sdk/errors";
import { messageOf } from "../../error.ts";
import type { CallResult } from "../notary.ts";
import { CallRefused, Denied } from "../refusal.ts";

/** What to throw to the SDK. A refusal keeps its status over REST, and its code in `ErrorInfo` on any binding. */
export function asA2aError(thrown: unknown): unknown {
  if (!(thrown instanceof CallRefused || thrown instanceof Denied)) return thrown;
  const { status, code, message } = thrown;
  const error = new A2AError({ message, cause: thrown, metadata: { code } });
  return Object.assign(error, {
    reason: code.toUpperCase().replaceAll("-", "_"),
    transport: "rest",
    statusCode: status,
  });
}

/** The part of an error that every binding carries unchanged. */
export function errorOutput(thrown: unknown): { error: { message: string } } {
  return { error: { message: messageOf(thrown) } };
}

export function failure(thrown: unknown): CallResult {
  if (thrown instanceof Denied) return { status: "denied", reason: thrown.code };
  return { status: "error", output: errorOutput(thrown) };
}
