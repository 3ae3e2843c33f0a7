export { diverge } from "./divergence/diverge.ts";
export type { DivergeOptions } from "./divergence/doubts.ts";
export type { Divergence, Entry as DivergenceEntry } from "./divergence/report.ts";
export { parseTraces, readTraces, type Traces } from "./divergence/traces.ts";
export { makeEvidence } from "./evidence/make.ts";
export { type EvidenceReport, type Verifier, verifyEvidence } from "./evidence/verify.ts";
export { type EventFilter, eventFilter } from "./filter.ts";
export type { Update } from "./news.ts";
export { type Owner, openOwner, type Query, reconstruct } from "./owner.ts";
export type {
  AgentEvent,
  AnchorReport,
  Completeness,
  EventFlag,
  Finding,
  LogReport,
  Rejection,
  Report,
} from "./report.ts";
export type { OwnerOptions } from "./settings.ts";
