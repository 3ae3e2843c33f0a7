// Writes a Conarium chain. Its argument: how many receipts.
import { openChain } from "sello-receipts/conarium";

const chain = await openChain({ path: "receipts.jsonl", key: ".sello/service.key.json" });
const access = {
  actor: { id: "gateway" },
  tool: "query",
  target: "shop",
  policy: { id: "shop", version: "1" },
  dataRefs: ["public.orders", "public.users"].map((object) => ({ source: "shop", object })),
  args: {},
};
await Promise.all(Array.from({ length: Number(process.argv[2]) }, () => chain.append(access)));
await chain.close();
