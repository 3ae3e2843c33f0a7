// The figures of Juan Figuera's paper on Sello (arXiv 2606.04193), §7.

export const PUBLISHED_MACHINE = "an Apple M2 with Node 24.16";

/** Table 1, in bytes. */
export const PUBLISHED_SIZES = { body: 234, header: 112, payload: 282, envelope: 467, proof: 253 };

/** Table 2, by N: p50, p95 and p99 in milliseconds, or the mean alone for a batch. */
export const PUBLISHED_LATENCY: Record<"create" | "verifyOne" | "verifyBatch", Record<number, number[]>> = {
  create: { 10: [0.496, 0.741, 0.77], 100: [0.471, 1.016, 2.243], 1000: [0.454, 0.954, 1.534] },
  verifyOne: { 10: [0.393, 1.072, 1.245], 100: [0.305, 0.656, 0.854], 1000: [0.281, 0.573, 1.034] },
  verifyBatch: { 10: [0.316], 100: [0.348], 1000: [0.32] },
};

/** Table 3: each system, and whether it has P1 to P4. */
export const PUBLISHED_PROPERTIES = [
  ["Agent Receipts", "no", "no", "no", "no"],
  ["Signet (v0.10)", "no", "partial", "no", "no"],
  ["Pipelock", "no", "no", "no", "no"],
  ["Agent Passport System", "no", "no", "no", "no"],
  ["draft-farley-acta", "no", "no", "no", "no"],
  ["draft-nivalto-agentroa", "no", "no", "yes", "no"],
  ["Attested Intelligence", "no", "no", "partial", "no"],
  ["Sello", "yes", "yes", "yes", "yes"],
];
