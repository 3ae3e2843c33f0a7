import { mkdir, rm } from "node:fs/promises";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { SelloError } from "../error.ts";
import { claimFile } from "./files.ts";

const PATIENCE_MS = 10_000;
const RETRY_MS = 20;

/**
 * Runs a short edit of a file while no other process does, by holding `PATH.lock`. If a process
 * dies holding it, a person removes it: no test for a dead holder works across hosts or containers.
 */
export async function withLock<T>(path: string, edit: () => Promise<T>): Promise<T> {
  const lock = `${path}.lock`;
  await mkdir(dirname(path), { recursive: true });
  const deadline = Date.now() + PATIENCE_MS;
  while (!(await claimFile(lock))) {
    if (Date.now() > deadline) {
      throw new SelloError("file-locked", `something else is editing ${path}; if nothing is, remove ${lock}`);
    }
    await sleep(RETRY_MS);
  }
  try {
    return await edit();
  } finally {
    await rm(lock, { force: true });
  }
}
