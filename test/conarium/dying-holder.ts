import { appendFileSync, writeSync } from "node:fs";
import { openFileLock } from "../../src/conarium/file-lock.ts";

// Takes a file's lock, writes half a line, and stays there until it is killed.
const [path = "", half = ""] = process.argv.slice(2);
await (await openFileLock(path)).hold(() => {
  appendFileSync(path, half);
  writeSync(1, "holding\n");
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
});
