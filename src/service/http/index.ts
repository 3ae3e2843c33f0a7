export { type Answer, refusalAnswer } from "./answer.ts";
export { guardHono, guardNode, type NodeMiddleware } from "./guard.ts";
export { type Body, hashRequest, hashResponse } from "./hashes.ts";
