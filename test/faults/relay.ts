import { once } from "node:events";
import { type AddressInfo, connect, createServer, type NetConnectOpts, type Socket } from "node:net";
import { onTestFinished } from "vitest";

/**
 * A loopback port that stays the same while the server behind it comes and goes, until the test ends.
 * `cutsAnswer` sees each chunk from a client; if it says so, the chunk arrives but its answer does not.
 */
export async function startRelay(target?: NetConnectOpts) {
  const sockets = new Set<Socket>();
  const server = createServer({ noDelay: true }, (client) => {
    if (!relay.target) return void client.destroy();
    const upstream = connect({ ...relay.target, noDelay: true });
    for (const [from, to] of [
      [client, upstream],
      [upstream, client],
    ]) {
      sockets.add(from);
      from.on("error", () => {}).on("close", () => sockets.delete(from) && to.destroy());
      from.pipe(to);
    }
    client.on("data", (chunk) => {
      if (!relay.cutsAnswer(chunk)) return;
      upstream
        .unpipe(client)
        .once("data", () => client.destroy())
        .resume();
    });
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  const relay = {
    address: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    target,
    cutsAnswer: (_chunk: Buffer) => false,
  };
  return relay;
}
