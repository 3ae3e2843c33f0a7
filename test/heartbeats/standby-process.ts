// An anchor for tests to kill. It opens its notary on its first line of input, which may be a token.
import { createInterface } from "node:readline";
import { openNotary } from "../../src/index.ts";

console.log("loaded");
for await (const token of createInterface(process.stdin)) {
  const notary = await openNotary();
  if (token) await notary.anchor(token);
}
