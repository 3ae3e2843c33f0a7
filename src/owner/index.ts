export { makeEvidence } from "./evidence/make.ts";
export { type EvidenceReport, verifyEvidence } from "./evidence/verify.ts";
export { type EventFilter, eventFilter } from "./filter.ts";
export type { Update } from "./news.ts";
export { type OpenedEnvelope, openEnvelope } from "./open-envelope.ts";
export { type Owner, openOwner, type Query, reconstruct } from "./owner.ts";
export type { AgentEvent, Completeness, EventFlag, Finding, LogReport, Rejection, Report } from "./report.ts";
export type { OwnerOptions } from "./settings.ts";
