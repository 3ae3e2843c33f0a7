import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { httpLog } from "../../src/client/http-log.ts";

test("a read whose connection drops is tried once more, and only once", async () => {
  let drops = 1;
  const server = createServer((request, response) =>
    drops-- > 0 ? request.socket.destroy() : response.end("note"),
  );
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const log = httpLog({ endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}` });
  expect(await log.checkpoint()).toBe("note");
  drops = 2;
  await expect(log.checkpoint()).rejects.toMatchObject({ code: "unreachable" });
});
