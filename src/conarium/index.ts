export type { Access, ChainWriter } from "./access.ts";
export { ConariumError, EXIT_CODES, type Failure } from "./failure.ts";
export { hashArgs, type Receipt, receiptHash } from "./receipt.ts";
