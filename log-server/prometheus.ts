// Prometheus's text format, version 0.0.4.

interface Sample {
  suffix?: string;
  labels?: Record<string, string>;
  value: number;
}

export function metric(
  type: "counter" | "gauge" | "histogram",
  name: string,
  help: string,
  samples: number | readonly Sample[],
): string {
  const lines = (typeof samples === "number" ? [{ value: samples }] : samples).map(
    ({ suffix = "", labels = {}, value }: Sample) => {
      const pairs = Object.entries(labels).map(
        ([label, text]) => `${label}="${text.replace(/["\\]/g, "\\$&")}"`,
      );
      return `${name}${suffix}${pairs.length > 0 ? `{${pairs}}` : ""} ${value}\n`;
    },
  );
  return `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${lines.join("")}`;
}

/** Counts by a code. The codes are this package's own and never a client's text, so there are few. */
export function codeCounter(name: string, help: string): { add(code: string): void; text(): string } {
  const counts = new Map<string, number>();
  return {
    add: (code) => void counts.set(code, (counts.get(code) ?? 0) + 1),
    text: () =>
      metric(
        "counter",
        name,
        help,
        Array.from(counts, ([code, value]) => ({ labels: { code }, value })),
      ),
  };
}

export function histogram(
  name: string,
  help: string,
  bounds: readonly number[],
): { add(value: number): void; text(): string } {
  const buckets = bounds.map((bound) => ({ bound, value: 0 }));
  let [count, sum] = [0, 0];
  return {
    add(value) {
      for (const bucket of buckets) if (value <= bucket.bound) bucket.value++;
      count++;
      sum += value;
    },
    text: () =>
      metric("histogram", name, help, [
        ...buckets.map(({ bound, value }) => ({ suffix: "_bucket", labels: { le: String(bound) }, value })),
        { suffix: "_bucket", labels: { le: "+Inf" }, value: count },
        { suffix: "_sum", value: sum },
        { suffix: "_count", value: count },
      ]),
  };
}
