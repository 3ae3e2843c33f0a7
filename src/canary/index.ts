export { type Canary, type CanaryOptions, openCanary } from "./open-canary.ts";
export type { Issued, IssueRequest, VerifyRequest } from "./probes.ts";
export { CanaryRefused } from "./refusal.ts";
export { addCanaryTools } from "./tools.ts";
export type { CanaryVerdict, Judgement } from "./verdict.ts";
