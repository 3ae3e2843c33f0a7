import { logBusy } from "./refusals.ts";

type Gate = <T>(work: () => Promise<T>) => Promise<T>;

/** Runs so much work at once, queues so much more, and refuses the rest. */
export function createGate({ running, queued }: { running: number; queued: number }): Gate {
  let free = running;
  const queue: (() => void)[] = [];
  return async (work) => {
    if (free > 0) free--;
    else if (queue.length < queued) await new Promise<void>((enter) => queue.push(enter));
    else throw logBusy();
    try {
      return await work();
    } finally {
      const next = queue.shift();
      if (next) next();
      else free++;
    }
  };
}
