export { callOf } from "../http/context.ts";
export type { A2aAction, A2aOptions } from "./call.ts";
export { notarize } from "./notarize.ts";
