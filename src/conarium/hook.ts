import { toHex } from "../crypto/bytes.ts";
import { messageOf, SelloError } from "../error.ts";
import { hashAction } from "../receipt/action-hash.ts";
import { NO_OUTPUT } from "../receipt/body.ts";
import { createCall, createWrap } from "../service/call.ts";
import type { Call, CallRequest, CallResult, HandlerContext, Notary } from "../service/notary.ts";
import { CallRefused } from "../service/refusal.ts";
import { createReporter } from "../service/report.ts";
import { requireNotary } from "../service/usage.ts";
import type { Access } from "./access.ts";
import { type ChainOptions, openChain } from "./writer.ts";

/** In a Sello receipt: the tables that the call touched, as text. */
const TABLES_FIELD = "db.tables";
/** In a Sello receipt: the `seq` and `hash` of its Conarium receipt, which the owner can pin the chain to. */
const CHAIN_FIELD = "conarium.chain";

const STATUSES: Record<string, Access["status"]> = { success: "complete", denied: "denied" };

export interface ConariumOptions extends ChainOptions {
  /** The operator's name for the database. */
  source: string;
  /** Hears why the chain could not be written. By default that goes to stderr. */
  onError?: (error: SelloError) => void;
}

/**
 * Names tables in the running call's receipt. Call it before the query, so that one which throws
 * is on record too.
 *
 * @param context What a wrapped handler is given, or the result of `currentCall` or `callOf`.
 */
export function touches(context: Pick<HandlerContext, "fields">, ...tables: string[]): void {
  if (!context?.fields || !tables.every(isName))
    throw new SelloError(
      "usage",
      'touches takes a call and the names of tables, as in touches(currentCall(context), "public.orders")',
    );
  context.fields[TABLES_FIELD] = tablesIn(context.fields[TABLES_FIELD], tables);
}

/**
 * A notary that also keeps a Conarium chain, with one receipt for each call that names tables.
 * A call finishes only when both of its receipts are on disk. Closing it closes `notary`.
 *
 * @example
 * const notary = await withConarium(await openNotary(), { path: "chain.jsonl", key, source: "shop" });
 * const list = notary.wrap("orders.list", async (_input, call) => {
 *   touches(call, "public.orders");
 *   return (await pool.query("SELECT * FROM public.orders")).rows;
 * });
 */
export async function withConarium(notary: Notary, options: ConariumOptions): Promise<Notary> {
  requireNotary(notary);
  const { path, key, source } = options ?? {};
  if (!isName(path) || !isName(source) || !key)
    throw new SelloError("usage", "withConarium needs the chain's path, a key to sign it, and a source");
  const report = createReporter(options.onError);
  const chain = await openChain({ path, key });

  async function begin(request: CallRequest): Promise<Call> {
    const call = await notary.begin(request);
    // Taken now, since the handler may change them.
    const begun = tablesIn(request.fields?.[TABLES_FIELD]);
    const inputHash = inputHashOf(request);

    async function end(result: CallResult): ReturnType<Call["finish"]> {
      const tables = tablesIn(begun, result.fields?.[TABLES_FIELD]);
      if (tables.length === 0) return call.finish(result);
      const fields = { ...result.fields, [TABLES_FIELD]: tables };
      // The chain first, so that the Sello receipt can carry its head to a witnessed log. A crash
      // between the two leaves an `interrupted` Sello receipt, and the response unsent.
      const written = await chain
        .append({
          actor: { id: isName(call.claims.sub) ? call.claims.sub : notary.service },
          tool: "query",
          target: source,
          argsHash: `sha256:${toHex(result.inputHash ?? inputHash)}`,
          dataRefs: tables.map((object) => ({ source, object })),
          status: STATUSES[result.status] ?? "error",
          policy: { id: notary.service, version: "undeclared" },
        })
        .catch(async (cause) => {
          const code = "receipt-not-stored";
          report(new SelloError(code, `an action ran, and has no Conarium receipt: ${messageOf(cause)}`));
          await call.finish({ ...result, outcome: result.outcome ?? "undelivered", fields });
          throw new CallRefused(503, code, "the action ran, but its Conarium receipt is not stored", {
            cause,
          });
        });
      const { seq, hash } = written.chain;
      const pin = { [CHAIN_FIELD]: { seq, hash } };
      // First, since what overflows a receipt's fields is left out, and last, so that nothing replaces it.
      return call.finish({ ...result, fields: { ...pin, ...fields, ...pin } });
    }

    return createCall(call, end);
  }

  return {
    ...notary,
    begin,
    wrap: createWrap(begin),
    close: (timeoutMs) => notary.close(timeoutMs).finally(chain.close),
  };
}

/** The notary lets a call that gets no Sello receipt through, though its input has no hash. */
function inputHashOf({ input, inputHash }: CallRequest): Uint8Array {
  try {
    return inputHash ?? hashAction(input);
  } catch {
    return NO_OUTPUT;
  }
}

function isName(value: unknown): value is string {
  return typeof value === "string" && value.trim() !== "";
}

function tablesIn(...fields: unknown[]): string[] {
  return [...new Set(fields.flat().filter(isName))];
}
