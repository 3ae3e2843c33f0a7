// An anchor for tests to kill. Its clock is a file, so that a busy machine does not lengthen a restart.
import { readFileSync } from "node:fs";
import { openNotary } from "../../src/index.ts";

const { CLOCK, TOKEN } = process.env;
Date.now = () => Number(readFileSync(CLOCK as string, "utf8"));
const notary = await openNotary();
if (TOKEN) await notary.anchor(TOKEN);
console.log("open");
// Heartbeats would not keep it alive.
process.stdin.resume();
