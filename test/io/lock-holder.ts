import { readFile, writeFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { withLock } from "../../src/io/lock.ts";

// Adds one to a file's number several times, each with this long between its read and its write.
const [path = "", times = "", pauseMs = ""] = process.argv.slice(2);
for (let i = 0; i < Number(times); i++) {
  await withLock(path, async () => {
    const count = Number(await readFile(path, "utf8"));
    console.log("holding");
    await sleep(Number(pauseMs));
    await writeFile(path, `${count + 1}`);
  });
}
