export type { Access } from "./access.ts";
export {
  type CoverageOptions,
  type DeclareOptions,
  declareCoverage,
  type VerifiedCoverage,
  verifyCoverage,
} from "./coverage.ts";
export type { Declaration } from "./declaration.ts";
export { ConariumError, EXIT_CODES, type Failure } from "./failure.ts";
export { type KeySource, writePublicKeyPem } from "./keys.ts";
export { hashArgs, type Receipt, receiptHash } from "./receipt.ts";
export { type EmptyChain, type VerifiedChain, type VerifyOptions, verifyChain } from "./verify.ts";
export { type ChainOptions, type ChainWriter, openChain } from "./writer.ts";
