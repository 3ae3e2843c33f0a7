// Loaded before server-everything, which would listen on every interface and cannot name a free port.
import { Server } from "node:http";

const { listen } = Server.prototype;
Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => console.log(`bound to port ${this.address().port}.`));
};
