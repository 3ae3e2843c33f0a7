export type { Access } from "./access.ts";
export { type CheckStampOptions, type ConfirmedStamp, checkStamp } from "./anchor/check-stamp.ts";
export { type Stamp, type StampOptions, stampDocument } from "./anchor/stamp.ts";
export { type CheckpointStamp, stampCheckpoint, stampNewestCheckpoint } from "./anchor/stamp-checkpoint.ts";
export { stampHead } from "./anchor/stamp-head.ts";
export { type UpgradeOptions, type UpgradeResult, upgradeSidecar } from "./anchor/upgrade.ts";
export {
  type CoverageOptions,
  type DeclareOptions,
  declareCoverage,
  type VerifiedCoverage,
  verifyCoverage,
} from "./coverage.ts";
export type { Declaration } from "./declaration.ts";
export type { Failure } from "./failure.ts";
export { type ConariumOptions, touches, withConarium } from "./hook.ts";
export type { KeySource } from "./keys.ts";
export type { Receipt } from "./receipt.ts";
export { type ReconcileOptions, reconcile } from "./reconcile/reconcile.ts";
export type { ResultV1 } from "./reconcile/result-v1.ts";
export type { ResultV2 } from "./reconcile/result-v2.ts";
export type { Snapshot } from "./reconcile/snapshot.ts";
export { type SnapshotOptions, takeSnapshot } from "./reconcile/take-snapshot.ts";
export { type EmptyChain, type VerifiedChain, type VerifyOptions, verifyChain } from "./verify.ts";
export { type ChainOptions, type ChainWriter, openChain } from "./writer.ts";
