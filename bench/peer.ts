import { execSync } from "node:child_process";
import { z } from "zod";
import type { Latency } from "./statistics.ts";

export interface PeerRun {
  create: Latency;
  verifyOne: Latency;
  verifyBatch: { perReceiptMs: number };
}

const latency = z
  .object({ median: z.number(), p95: z.number(), p99: z.number() })
  .transform(({ median, p95, p99 }) => ({ p50Ms: median, p95Ms: p95, p99Ms: p99 }));
const output = z.object({
  node: z.string(),
  distributions: z.object({
    create_receipt: latency,
    verify_one_receipt: latency,
    verify_batch_per_receipt: z.object({ value: z.number() }),
  }),
});

/** Runs the reference implementation's benchmark, by a shell command to which its two flags are added. */
export function runPeer(command: string, iterations: number): PeerRun {
  const { node, distributions } = readPeer(`${command} --iterations ${iterations} --json`);
  if (node !== process.version)
    console.error(`the peer ran on Node ${node}, and this benchmark on ${process.version}`);
  return {
    create: distributions.create_receipt,
    verifyOne: distributions.verify_one_receipt,
    verifyBatch: { perReceiptMs: distributions.verify_batch_per_receipt.value },
  };
}

function readPeer(command: string): z.infer<typeof output> {
  const printed = execSync(command, { encoding: "utf8" });
  try {
    return output.parse(JSON.parse(printed));
  } catch {
    throw new Error(`"${command}" did not print the JSON of the reference's benchmark`);
  }
}
