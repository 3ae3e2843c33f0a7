import type { Receipt } from "./receipt.ts";

/** One call, as its gateway saw it. What is left out is recorded as undeclared or empty, never invented. */
export interface Access {
  /** When it happened. By default, when it is appended. */
  at?: Date;
  /** With `per-user-token` assurance the actor is a user, and otherwise a service. Default: `shared-token`. */
  actor: { id: string; assurance?: string };
  /** Conarium's own are `query`, `search`, `describe_table` and `list_tables`. */
  tool: string;
  /** The data source, or for `describe_table` the table. */
  target: string;
  /** Only their hash is kept. */
  args?: unknown;
  dataRefs?: { source: string; object: string; fieldsRequested?: string[] }[];
  /** Default: `complete`. The policy's decision follows from this and from `masking`. */
  status?: "complete" | "error" | "denied";
  policy: { id: string; version: string; rulesApplied?: string[] };
  flags?: string[];
  masking?: { byClass?: Record<string, number>; rowsReturned?: number; rowCapApplied?: boolean };
  /** Exactly what a complete call sent back. Only its hash and length are kept. */
  disclosed?: string | Uint8Array;
  model?: { source: Provenance; provider: string; name: string; version: string };
  client?: { source: Provenance; name: string; version: string };
  /** Where the operator says that results go. */
  destination?: string;
}

type Provenance = "protocol" | "operator-declared";

export interface ChainWriter {
  /** Resolves once the signed receipt is on disk. Calls that overlap share one flush. */
  append(access: Access): Promise<Receipt>;
  /** Waits for what was appended. */
  close(): Promise<void>;
}
