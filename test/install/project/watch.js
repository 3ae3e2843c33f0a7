// Preloaded into every Node process of the check.
import { appendFileSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import net from "node:net";
import os from "node:os";
import threads from "node:worker_threads";

// A command in the docs may talk only to servers that the check started: on free ports, or on those it found free.
const isOurs = (port) => Number(port) >= 32768 || process.env.DOC_PORTS.split(",").includes(`${port}`);
const isLoopback = (host) => ["127.0.0.1", "localhost"].includes(host);

function refuse(what) {
  console.error(
    `a command tried to ${what}; if it must, mark its block as test/install/commands.ts explains`,
  );
  process.exit(99);
}

const { connect } = net.Socket.prototype;
net.Socket.prototype.connect = function (...args) {
  const [{ host = "localhost", port, path }] = net._normalizeArgs(args.flat());
  if (path ? !path.includes("/tsx-") : !(isLoopback(host) && isOurs(port)))
    refuse(`reach ${path ?? `${host}:${port}`}`);
  return connect.apply(this, args);
};

const { listen } = net.Server.prototype;
net.Server.prototype.listen = function (...args) {
  const [{ host, path }] = net._normalizeArgs(args);
  if (!path && !isLoopback(host)) refuse(`listen on ${host}`);
  return listen.apply(this, args);
};

// A pool does without a worker that cannot start, so only a message from one shows that it did.
threads.Worker = class extends threads.Worker {
  constructor(url, options) {
    super(url, options);
    this.once("message", () => appendFileSync(new URL("workers.txt", import.meta.url), `${url}\n`));
  }
};
// On one core a pool would start none.
os.availableParallelism = () => 2;
syncBuiltinESMExports();
