import type { Connection } from "./connection.ts";
import { type Ending, type Exchange, receiptHeader } from "./exchange.ts";
import { meterResponse } from "./response-body.ts";

type Read = Promise<ReadableStreamReadResult<Uint8Array>>;

/**
 * The response to send in place of the handler's. One whose body is already whole waits for its receipt,
 * and names it. Any other streams, and ends only once its receipt is on disk.
 */
export async function notarizeResponse(
  exchange: Exchange,
  method: string,
  original: Response,
  connection: Connection,
  reason: string | undefined,
): Promise<Response> {
  const { status, statusText } = original;
  const headers = new Headers(original.headers);
  const response = meterResponse(method, status, (name) => headers.get(name));
  const finish = (cut?: Ending["cut"]): ReturnType<Exchange["finish"]> =>
    exchange.finish({ response, cut, reason });
  const reader = original.body?.getReader();

  async function whole(chunk?: Uint8Array): Promise<Response> {
    const body = response.last(chunk) as Uint8Array<ArrayBuffer>;
    const receipt = await finish();
    if (receipt) headers.set(...receiptHeader(receipt));
    return new Response(chunk ? body : null, { status, statusText, headers });
  }

  if (!reader || response.empty) {
    reader?.cancel().catch(() => {});
    return whole();
  }
  const ahead: Read[] = [reader.read(), reader.read()];
  const ready = await withinThisTurn(Promise.all(ahead));
  if (ready?.[1]?.done) return whole(ready[0]?.value);

  let stopped = false;
  const stop = async (): Promise<void> => {
    stopped = true;
    exchange.hangUp();
    reader.cancel().catch(() => {});
    // If this cannot be stored, nobody is left to tell, and the record made by `begin` stands.
    await finish("by-client").catch(() => {});
  };
  exchange.watch(connection, stop);

  async function pull(controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
    for (;;) {
      const { done, value } = await (ahead.shift() ??
        (reader as ReadableStreamDefaultReader<Uint8Array>).read());
      if (stopped) throw new Error("the client hung up");
      const chunk = done
        ? response.last()
        : response.pass(typeof value === "string" ? Buffer.from(value) : value);
      if (done) await finish();
      if (chunk.length > 0) controller.enqueue(chunk);
      if (done) return controller.close();
      if (chunk.length > 0) return;
    }
  }
  const stream = new ReadableStream<Uint8Array>(
    {
      pull: (controller) =>
        pull(controller).catch(async (error) => {
          await finish("by-service");
          if (!stopped) throw error;
        }),
      cancel: stop,
    },
    { highWaterMark: 0 },
  );
  return new Response(stream, { status, statusText, headers });
}

/** The value, if it needs no I/O and no timer. A failure is left for whoever reads on. */
function withinThisTurn<T>(promise: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve) => {
    promise.then(resolve, () => {});
    setImmediate(resolve, undefined);
  });
}
