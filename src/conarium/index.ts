export type { Access } from "./access.ts";
export { ConariumError, EXIT_CODES, type Failure } from "./failure.ts";
export { type KeySource, writePublicKeyPem } from "./keys.ts";
export { hashArgs, type Receipt, receiptHash } from "./receipt.ts";
export { type ChainOptions, type ChainWriter, openChain } from "./writer.ts";
