import { readFileSync, writeSync } from "node:fs";
import { workerData } from "node:worker_threads";

// A thread, so that it runs while a parser loops. It counts CPU time, which a busy machine does not stretch.

const { maxCpuMs, maxMemoryMib } = workerData;
let current = { input: "", since: 0 };

function stop(reason) {
  writeSync(2, `${reason}\n`);
  process.kill(process.pid, "SIGKILL");
}

setInterval(() => {
  const input = readFileSync("progress", "latin1");
  const { user, system } = process.cpuUsage();
  const now = (user + system) / 1000;
  if (input !== current.input) current = { input, since: now };
  if (now - current.since > maxCpuMs) stop(`one input took over ${maxCpuMs} ms of CPU time`);
  if (process.memoryUsage.rss() > maxMemoryMib * 2 ** 20) stop(`it took over ${maxMemoryMib} MiB of memory`);
}, 50);
