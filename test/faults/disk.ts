import { execFileSync, spawnSync } from "node:child_process";
import { closeSync, openSync, rmSync, statSync, writeSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { tempDir } from "../support/temp-dir.ts";

/**
 * A folder whose disk can be filled: a small file system of its own where one may be mounted,
 * and otherwise a limit on the size of the files that its writers may make.
 */
export function smallDisk() {
  const folder = tempDir();
  const isMounted = spawnSync("mount", ["-t", "tmpfs", "-o", "size=384m", "tmpfs", folder]).status === 0;
  if (isMounted) onTestFinished(() => void execFileSync("umount", ["--lazy", folder]));
  const ballast = join(folder, "ballast");
  const limit = (pids: number[], bytes: string) => {
    for (const pid of pids) {
      // It may have ended by now. Root in a container may not limit another user's process, but that user may.
      const owner = statSync(`/proc/${pid}`, { throwIfNoEntry: false });
      if (owner)
        spawnSync("prlimit", [`--pid=${pid}`, `--fsize=${bytes}:`], {
          uid: owner.uid,
          gid: owner.gid,
          cwd: "/",
        });
    }
  };

  return {
    folder,
    kind: isMounted ? "tmpfs" : "file size limit",
    /** Returns the function that makes room again. */
    fill(writers: number[]) {
      if (!isMounted) {
        limit(writers, "4096");
        return () => limit(writers, "unlimited");
      }
      const [file, block] = [openSync(ballast, "w"), Buffer.alloc(1 << 20)];
      try {
        for (;;) writeSync(file, block);
      } catch (thrown) {
        if (thrown.code !== "ENOSPC") throw thrown;
      } finally {
        closeSync(file);
      }
      return () => rmSync(ballast);
    },
  };
}
