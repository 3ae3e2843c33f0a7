export interface Latency {
  p50Ms: number;
  p95Ms: number;
  p99Ms: number;
}

/** By nearest rank. */
export function percentile(samples: readonly number[], percent: number): number {
  const sorted = samples.toSorted((a, b) => a - b);
  return sorted[Math.max(0, Math.ceil((percent / 100) * sorted.length) - 1)] ?? Number.NaN;
}

export function latencyOf(samples: readonly number[]): Latency {
  return { p50Ms: percentile(samples, 50), p95Ms: percentile(samples, 95), p99Ms: percentile(samples, 99) };
}

/** Records of one shape, with each number replaced by its median across them. */
export function medianAcross<T>(runs: readonly T[]): T {
  const [first] = runs;
  if (typeof first === "number") return percentile(runs as readonly unknown[] as number[], 50) as T;
  const keys = Object.keys(first as object) as (keyof T)[];
  return Object.fromEntries(keys.map((key) => [key, medianAcross(runs.map((run) => run[key]))])) as T;
}

/** How long each of `count` calls took, one after another, in milliseconds. */
export async function timeEach(count: number, call: (i: number) => unknown): Promise<number[]> {
  const samples: number[] = [];
  for (let i = 0; i < count; i++) {
    const start = performance.now();
    await call(i);
    samples.push(performance.now() - start);
  }
  return samples;
}
