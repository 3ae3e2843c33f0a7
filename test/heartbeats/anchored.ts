import { setTimeout as sleep } from "node:timers/promises";
import type { Report } from "../../src/owner/index.ts";
import { SERVICE } from "../support/notaries.ts";

/** For `issue`: a token that names the test service as its anchor. */
export const every = (interval: number, lifetimeSeconds = 600) => ({
  heartbeats: { anchors: [SERVICE], interval },
  lifetimeSeconds,
});

export const countIn = ({ heartbeats = [] }: Report) => heartbeats.reduce((sum, { count }) => sum + count, 0);

/** Unlike `expect.poll`, it leaves a faked clock where it is. */
export async function until(holds: () => boolean | Promise<boolean>) {
  const deadline = performance.now() + 40_000;
  while (!(await holds())) {
    if (performance.now() > deadline) throw new Error(`never came true: ${holds}`);
    await sleep(100);
  }
}

/** Waits until the owner sees so many heartbeats, and gives the report. */
export async function heard(read: () => Promise<Report>, count: number) {
  await until(async () => countIn(await read()) >= count);
  return read();
}
