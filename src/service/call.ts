import { resultOfThrow } from "./draft.ts";
import type { Call, Caller, Handler, Notary, Wrapped } from "./notary.ts";
import { checkWrappable } from "./usage.ts";

/** A call that runs `end` once, however often it is finished or failed. */
export function createCall({ claims, notarized }: Caller, end: Call["finish"]): Call {
  let finished: ReturnType<Call["finish"]> | undefined;
  const finish: Call["finish"] = (result) => {
    finished ??= end(result);
    return finished;
  };
  return {
    claims,
    notarized,
    finish,
    fail: (thrown, fields) => finish({ ...resultOfThrow(thrown), fields }),
  };
}

/** The `wrap` of a notary that has this `begin`. One that replaces another's `begin` must replace both. */
export function createWrap(begin: Notary["begin"]): Notary["wrap"] {
  return <Input, Output>(actionType: string, handler: Handler<Input, Output>): Wrapped<Input, Output> => {
    checkWrappable(actionType, handler);
    return async (input, caller) => {
      const call = await begin({ ...caller, actionType, input });
      const fields = {};
      let output: Output;
      try {
        output = await handler(input, { claims: call.claims, notarized: call.notarized, fields });
      } catch (thrown) {
        await call.fail(thrown, fields);
        throw thrown;
      }
      await call.finish({ status: "success", output, fields });
      return output;
    };
  };
}
