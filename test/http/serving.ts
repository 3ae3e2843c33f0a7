import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { expect, onTestFinished } from "vitest";
import { CallRefused, type Notary } from "../../src/index.ts";

/** Serves on loopback until the current test ends. */
export async function listen(listener: RequestListener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  const { port } = server.address() as AddressInfo;

  /** A client that sends exactly these bytes, and keeps all that comes back. */
  function raw(text: string) {
    const socket = connect(port, "127.0.0.1").on("error", () => {});
    const client = { socket, text: "", closed: new Promise((resolve) => socket.on("close", resolve)) };
    socket.on("data", (data) => {
      client.text += data;
    });
    socket.write(text);
    return client;
  }
  let closed = 0;
  server.on("connection", (socket) => socket.on("close", () => closed++));
  return {
    url: `http://127.0.0.1:${port}`,
    raw,
    oneHungUp: () => eventually(() => closed).toBeGreaterThan(0),
  };
}

export const eventually = <T>(read: () => T) => expect.poll(read, { timeout: 30_000, interval: 10 });

export function latch() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

/** The real notary, on a disk that can be made slow or broken for final receipts. */
export function withDisk(notary: Notary) {
  const disk = { waiting: 0, ready: Promise.resolve(), broken: false };
  const slowed: Notary = {
    ...notary,
    async begin(request) {
      const call = await notary.begin(request);
      const finish: typeof call.finish = async (result) => {
        disk.waiting++;
        await disk.ready;
        if (disk.broken) throw new CallRefused(503, "receipt-not-stored", "the receipt is not yet stored");
        return call.finish(result);
      };
      return { ...call, finish };
    },
  };
  return { disk, slowed };
}
