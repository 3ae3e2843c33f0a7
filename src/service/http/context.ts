import { SelloError } from "../../error.ts";
import type { Call, HandlerContext } from "../notary.ts";

const contexts = new WeakMap<object, HandlerContext>();

export function attachContext(request: object, { claims, notarized }: Call): HandlerContext {
  const context = { claims, notarized, fields: {} };
  contexts.set(request, context);
  return context;
}

export function hasContext(request: object): boolean {
  return contexts.has(request);
}

/**
 * The verified claims of a running call, and the fields of its receipt.
 * Pass Node's `req`, Hono's `c` or A2A's `ServerCallContext`.
 *
 * @example
 * callOf(req).fields.order = 7;
 */
export function callOf(request: object): HandlerContext {
  const context = contexts.get(request);
  if (context) return context;
  throw new SelloError(
    "call-not-notarized",
    "this request has no receipt; notarize it before this handler runs",
  );
}
