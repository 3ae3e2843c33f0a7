export { callHashes } from "./action.ts";
export type { McpAction, NotarizeOptions } from "./admission.ts";
export { RECEIPT_KEY, TOKEN_KEY } from "./message.ts";
export { notarize } from "./notarize.ts";
export { currentCall } from "./sdk-handlers.ts";
