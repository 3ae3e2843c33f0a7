import { Hono } from "hono";
import { SelloError } from "../src/error.ts";
import { FRESH } from "./content-headers.ts";
import { metric } from "./prometheus.ts";

export interface Monitored {
  /** Throws while the server should be given no requests. */
  checkReady(): Promise<void>;
  /** In Prometheus's text format. */
  metrics(): Promise<string>;
}

/** Health, readiness and metrics. They have a port of their own, so that publishing a server does not publish them. */
export function adminApp({ checkReady, metrics }: Monitored): Hono {
  const obstacle = (): Promise<string | undefined> => checkReady().then(() => undefined, codeOf);
  return new Hono()
    .get("/healthz", (c) => c.text("ok\n", 200, FRESH))
    .get("/readyz", async (c) => {
      const code = await obstacle();
      return c.text(`${code ?? "ok"}\n`, code ? 503 : 200, FRESH);
    })
    .get("/metrics", async (c) => {
      const [code, own] = await Promise.all([obstacle(), metrics()]);
      const { user, system } = process.cpuUsage();
      const text = [
        own,
        metric("gauge", "sello_ready", "1 if /readyz answers 200.", code ? 0 : 1),
        metric("gauge", "process_resident_memory_bytes", "Resident memory.", process.memoryUsage.rss()),
        metric("counter", "process_cpu_seconds_total", "User and system time.", (user + system) / 1e6),
      ].join("");
      return c.body(text, 200, { "content-type": "text/plain; version=0.0.4; charset=utf-8", ...FRESH });
    });
}

export function codeOf(problem: unknown): string {
  return problem instanceof SelloError ? problem.code : "unexpected";
}
