import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { rm, symlink } from "node:fs/promises";
import { connect, createServer, type Server, type Socket } from "node:net";
import { join } from "node:path";
import { hasErrorCode } from "../../io/files.ts";

// A notary listens on a socket in the outbox for as long as it lives, and the kernel closes that
// when it dies. Unlike a pid, this holds across containers, and for a process that is only stopped.

/** The owner of a file that anyone may take. */
export const NOBODY = "none";
const ON_WINDOWS = process.platform === "win32";
/** The shortest limit on a socket's path, macOS's. A longer path would be cut silently. */
const MAX_ADDRESS_BYTES = 103;

export interface Presence {
  readonly id: string;
  /** Listens, unless the socket is still in place. It must be before any file bears the id. */
  announce(): Promise<void>;
  close(): Promise<void>;
}

export function randomName(): string {
  return randomBytes(8).toString("hex");
}

function socketPath(folder: string, id: string): string {
  return join(folder, `${id}.sock`);
}

export function createPresence(folder: string): Presence {
  const id = randomName();
  let server: Server | undefined;
  const visitors = new Set<Socket>();
  let announcing: Promise<void> | undefined;

  async function listen(): Promise<void> {
    server?.close();
    server = createServer((visitor) => {
      visitors.add(visitor);
      hold(visitor, () => visitors.delete(visitor));
    }).unref();
    const starting = server;
    // Without `exclusive`, a cluster's primary would hold the socket, and outlive this process.
    await withAddress(folder, id, (path) => once(starting.listen({ path, exclusive: true }), "listening"));
    // A visitor that cannot be accepted waits in the kernel, which serves as well.
    starting.on("error", () => {});
  }

  return {
    id,
    async announce() {
      if (!announcing && server?.listening && (ON_WINDOWS || existsSync(socketPath(folder, id)))) return;
      announcing ??= listen().finally(() => {
        announcing = undefined;
      });
      await announcing;
    },
    async close() {
      server?.close();
      await rm(socketPath(folder, id), { force: true });
      for (const visitor of visitors) visitor.destroy();
    },
  };
}

export interface Lookout {
  /** True only if the kernel says that nothing listens. Any doubt counts as life. */
  isDead(id: string): Promise<boolean>;
  close(): void;
}

/**
 * Stays connected to each live notary. That gives word of a death at once, and cannot fill a
 * stopped process's backlog, at which point macOS would refuse connections as if it were dead.
 */
export function createLookout(folder: string, onHangUp: () => void = () => {}): Lookout {
  const watched = new Map<string, Socket>();
  return {
    async isDead(id) {
      if (id === NOBODY) return true;
      if (watched.has(id)) return false;
      return withAddress(folder, id, async (path) => {
        const socket = connect(path);
        try {
          await once(socket, "connect");
        } catch (thrown) {
          return hasErrorCode(thrown, "ECONNREFUSED") || hasErrorCode(thrown, "ENOENT");
        }
        watched.set(id, socket);
        hold(socket, () => watched.delete(id) && onHangUp());
        return false;
      });
    },
    close() {
      for (const socket of watched.values()) socket.destroy();
      watched.clear();
    },
  };
}

function hold(socket: Socket, onClose: () => void): void {
  socket.on("error", () => {});
  socket.on("close", onClose).resume().unref();
}

async function withAddress<T>(folder: string, id: string, use: (path: string) => Promise<T>): Promise<T> {
  if (ON_WINDOWS) return use(`\\\\.\\pipe\\sello-outbox-${id}`);
  const path = socketPath(folder, id);
  if (Buffer.byteLength(path) <= MAX_ADDRESS_BYTES) return use(path);
  const shortcut = `/tmp/sello-${randomName()}`;
  await symlink(folder, shortcut);
  return use(socketPath(shortcut, id)).finally(() => rm(shortcut, { force: true }));
}
