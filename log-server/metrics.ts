import type { AppendReply } from "../src/client/log-api.ts";
import type { Capacity } from "./capacity.ts";
import type { Log, LogStatus } from "./log.ts";
import { codeCounter, histogram, metric } from "./prometheus.ts";
import type { WitnessProgress } from "./witness-progress.ts";

const LATENCY_BOUNDS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10];

/** Hears what the log's API answers. */
export interface Traffic {
  appended(reply: AppendReply, seconds: number): void;
  /** A whole request. */
  refused(code: string): void;
}

export function createLogMetrics(log: Log, capacity: Capacity): Traffic & { text(): Promise<string> } {
  const latency = histogram(
    "sello_log_append_seconds",
    "From a whole request to its answer.",
    LATENCY_BOUNDS,
  );
  const refusals = codeCounter(
    "sello_log_refusals_total",
    "Refused requests, and refused envelopes in batches.",
  );
  const answered = { proven: 0, unproven: 0 };
  return {
    refused: refusals.add,
    appended({ results, proof }, seconds) {
      latency.add(seconds);
      for (const result of results) {
        if ("index" in result) answered[proof ? "proven" : "unproven"]++;
        else refusals.add(result.code);
      }
    },
    async text() {
      // The counters matter most when the store is down.
      const status = await log.status().catch(() => undefined);
      const by = (label: string, values: Record<string, number>): Parameters<typeof metric>[3] =>
        Object.entries(values).map(([name, value]) => ({ labels: { [label]: name }, value }));
      return [
        ...(status ? statusMetrics(status) : []),
        latency.text(),
        refusals.text(),
        metric(
          "counter",
          "sello_log_placed_total",
          "Envelopes answered with an index.",
          by("proof", answered),
        ),
        metric("gauge", "sello_log_held_bytes", "Held for requests under way.", by("for", capacity.held())),
      ].join("");
    },
  };
}

function statusMetrics({ size, witnessedSize, pendingEnvelopes, witnesses }: LogStatus): string[] {
  const each = (name: string, help: string, value: (witness: WitnessProgress) => number): string =>
    metric(
      "gauge",
      name,
      help,
      witnesses.map((witness) => ({ labels: { witness: witness.name }, value: value(witness) })),
    );
  return [
    metric("gauge", "sello_log_size", "Leaves in the store.", size),
    metric("gauge", "sello_log_witnessed_size", "Leaves that a quorum has witnessed.", witnessedSize),
    metric("gauge", "sello_log_pending_envelopes", "Envelopes that await an answer.", pendingEnvelopes),
    each(
      "sello_log_witness_lag_leaves",
      "Leaves that a witness has yet to cosign.",
      (one) => size - one.size,
    ),
    each("sello_log_witness_cosigned_timestamp_seconds", "When it last cosigned.", (one) => one.time / 1000),
  ];
}
