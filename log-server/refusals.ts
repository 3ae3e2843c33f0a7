import { LogRefusal } from "../src/client/log-api.ts";
import { MAX_BATCH_BYTES, MAX_BATCH_ENVELOPES } from "../src/limits.ts";

export function tryLater(code: string, problem: string): LogRefusal {
  return new LogRefusal({ status: 503, code, message: `${problem}; try again shortly`, retryAfterMs: 1000 });
}

export function logBusy(): LogRefusal {
  return tryLater("log-busy", "the log has more to do than it can hold");
}

export function batchTooLarge(): LogRefusal {
  const message = `a batch holds at most ${MAX_BATCH_ENVELOPES} envelopes and ${MAX_BATCH_BYTES} bytes; split it`;
  return new LogRefusal({ status: 413, code: "batch-too-large", message });
}

export function malformed(message: string): LogRefusal {
  return new LogRefusal({ status: 400, code: "request-malformed", message });
}
