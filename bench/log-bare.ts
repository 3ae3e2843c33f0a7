// The baseline for appends: Hono and LMDB, durable, with each envelope stored by its number and
// listed by its SHA-256. It parses nothing, keeps no tree, signs nothing and has no witness.
import { hash } from "node:crypto";
import { Hono } from "hono";
import { untilStopped } from "../cli/serving.ts";
import { u64 } from "../src/crypto/bytes.ts";
import { listen } from "../src/io/listen.ts";
import { openLmdb } from "../src/io/lmdb.ts";
import { envelopesOf } from "./log-envelopes.ts";

const root = await openLmdb(process.argv[2] as string, { kind: "log", version: 1 });
const [entries, digests] = ["entries", "digests"].map((name) =>
  root.openDB({ name, keyEncoding: "binary", encoding: "binary" }),
);
let size = 0;

const app = new Hono().post("/entries/*", async (c) => {
  const envelopes = envelopesOf(new Uint8Array(await c.req.arrayBuffer()));
  const first = size;
  await root.batch(() => {
    for (const envelope of envelopes) {
      const index = u64(size++);
      entries?.put(index, envelope);
      digests?.put(hash("sha256", envelope, "buffer"), index);
    }
  });
  return c.json({ first, count: envelopes.length });
});
const listener = await listen(app);
await untilStopped(listener.url);
await listener.close();
await root.close();
