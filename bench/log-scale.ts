// One open, witnessed log on LMDB, measured as it passes 200,000 entries and again at two million.
import { join } from "node:path";
import { httpLog } from "../src/client/http-log.ts";
import { lookUp } from "../src/client/lookup.ts";
import { randomBytes } from "../src/crypto/primitives.ts";
import type { SigningKey } from "../src/crypto/signing-key.ts";
import type { TrustedLog } from "../src/tlog/policy.ts";
import { BATCH, unsignedBatch } from "./log-envelopes.ts";
import { postAll, witnessedRate } from "./log-load.ts";
import { anonymousMebibytes, type Site, withRegistry, withWitnesses } from "./log-processes.ts";
import type { Row } from "./row.ts";
import { percentile, timeEach } from "./statistics.ts";

const [SMALL, LARGE] = [200_000, 2_000_000];
/** The last before each size, which are the ones timed. */
const TIMED_BATCHES = 50;
const RECEIPTS_A_TOKEN = 10;
const TOKENS = 300;
const STARTS = 3;
const WITHIN = 1.5;

type Figures = Record<"rate" | "lookupMs" | "startMs" | "mebibytes", number>;

/** Grows the log by `entries`. Ten batches along the way each hold one receipt of every token to be looked up. */
async function growAndMeasure(
  { log, startLog }: Site,
  store: string,
  service: SigningKey,
  entries: number,
): Promise<Figures> {
  const tokens = Array.from({ length: TOKENS }, () => randomBytes(32));
  const untimed = entries / BATCH - TIMED_BATCHES;
  function* filling(): Generator<Uint8Array> {
    for (let i = 0; i < untimed; i++)
      yield unsignedBatch(service, i % (untimed / RECEIPTS_A_TOKEN) === 0 ? tokens : []);
  }
  const server = await startLog(store, "open");
  await postAll([server.url], "batch", filling());
  const timed = Array.from({ length: TIMED_BATCHES }, () => unsignedBatch(service));
  const memory: number[] = [];
  const sampling = setInterval(() => memory.push(anonymousMebibytes(server)), 100);
  const rate = await witnessedRate([server.url], log, "batch", timed).finally(() => clearInterval(sampling));
  const lookups = await timeEach(TOKENS, (i) => findTen(server.url, log, tokens[i] as Uint8Array));
  await server.stop();

  const starts: number[] = [];
  for (let i = 0; i < STARTS; i++) {
    const start = performance.now();
    const restarted = await startLog(store, "open");
    await findTen(restarted.url, log, tokens[i] as Uint8Array);
    starts.push(performance.now() - start);
    await restarted.stop();
  }
  const [lookupMs, startMs] = [percentile(lookups, 50), percentile(starts, 50)];
  return { rate, lookupMs, startMs, mebibytes: Math.max(...memory) };
}

/** With the owner's client, which verifies the checkpoint, each inclusion, and that nothing was left out. */
async function findTen(endpoint: string, log: TrustedLog, reference: Uint8Array): Promise<void> {
  const { pages, faults } = await lookUp(httpLog({ endpoint }), log, reference);
  let found = 0;
  for await (const page of pages) found += page.filter(({ included }) => included).length;
  if (found !== RECEIPTS_A_TOKEN || faults.size > 0)
    throw new Error(`a lookup proved ${found} receipts, with faults: ${[...faults.keys()]}`);
}

const { small, large } = await withRegistry((dir, service) =>
  withWitnesses(dir, async (site) => ({
    small: await growAndMeasure(site, join(dir, "log"), service, SMALL),
    large: await growAndMeasure(site, join(dir, "log"), service, LARGE - SMALL),
  })),
);
const compared = (name: string, figure: keyof Figures, unit: string): Row => ({
  name: `At two million entries: ${name}`,
  value: large[figure],
  unit,
  baseline: { name: "at 200,000", value: small[figure] },
  target: unit === "/s" ? { atLeast: small[figure] / WITHIN } : { atMost: small[figure] * WITHIN },
});
const rows: Row[] = [
  {
    name: "Look up and verify ten receipts among two million, p50",
    value: large.lookupMs,
    unit: "ms",
    target: { atMost: 10 },
  },
  compared("batch appends", "rate", "/s"),
  compared("a lookup", "lookupMs", "ms"),
  compared("from starting to the first lookup", "startMs", "ms"),
  compared("peak memory while appending", "mebibytes", "MiB"),
];
console.log(JSON.stringify(rows));
