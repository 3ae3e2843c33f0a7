export { anchorHono, anchorNode } from "./anchor.ts";
export { type Answer, refusalAnswer } from "./answer.ts";
export { callOf } from "./context.ts";
export type { HttpOptions } from "./exchange.ts";
export { guardHono, guardNode, type NodeMiddleware } from "./guard.ts";
export { type Body, hashRequest, hashResponse } from "./hashes.ts";
export { notarizeHono } from "./hono.ts";
export { answerDenied, notarizeNode } from "./node.ts";
