import { writeSync } from "node:fs";
import { openChain } from "../../src/conarium/writer.ts";

// Appends for ever, and prints each receipt's seq and hash once it is acknowledged.
const [path = "", key = ""] = process.argv.slice(2);
const chain = await openChain({ path, key });
const access = { actor: { id: "agent" }, tool: "query", target: "shop", policy: { id: "p", version: "1" } };
for (;;) {
  const receipts = await Promise.all(Array.from({ length: 64 }, () => chain.append(access)));
  const { seq, hash } = receipts.at(-1)?.chain ?? {};
  writeSync(1, `${seq} ${hash}\n`);
}
