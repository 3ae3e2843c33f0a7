import { expect, test } from "vitest";
import type { CrowdReply, LogApi, LookupPage, PrefixHead } from "../../src/client/log-api.ts";
import { equalBytes } from "../../src/crypto/bytes.ts";
import { randomBytes } from "../../src/crypto/primitives.ts";
import { EMPTY_CHAIN } from "../../src/tlog/reference-index.ts";
import { tempDir } from "../support/temp-dir.ts";
import { gist } from "../support/trails.ts";
import { privateScene, referenceUnder } from "./private-scene.ts";

type Page = LookupPage<PrefixHead>;
type Lie = (page: Page, victim: number, api: LogApi) => Page | Promise<Page>;
const without = <T extends { index: number }>(items: T[], victim: number) =>
  items.filter(({ index }) => index !== victim);

const PAGE_LIES: [string, string, Lie][] = [
  [
    "drops a receipt",
    "receipt-withheld",
    (page, victim) => ({
      ...page,
      records: without(page.records, victim),
      entries: without(page.entries, victim),
    }),
  ],
  [
    "lists a receipt and withholds it",
    "page-cut",
    (page, victim) => ({ ...page, entries: without(page.entries, victim) }),
  ],
  ["says that there are none", "false-none", (page) => ({ ...page, records: [], entries: [] })],
  [
    "alters a receipt",
    "inclusion-invalid",
    (page, victim) => ({
      ...page,
      entries: page.entries.map((entry) =>
        entry.index === victim ? { ...entry, leaf: randomBytes(99) } : entry,
      ),
    }),
  ],
  [
    "files a receipt under its neighbour",
    "receipt-withheld",
    (page, victim) => ({
      ...page,
      records: page.records.map((record) =>
        record.index === victim ? { ...record, reference: page.records[0].reference } : record,
      ),
    }),
  ],
  [
    "answers for another prefix",
    "index-proof-invalid",
    (_page, _victim, api) => api.lookupPrefix({ prefix: "00" }),
  ],
  [
    "answers for half of the prefix",
    "index-proof-invalid",
    (_page, _victim, api) => api.lookupPrefix({ prefix: "010" }),
  ],
  [
    "gives a false proof",
    "proof-invalid",
    (page) => ({ ...page, proof: { ...page.proof, hashes: page.proof.hashes.toReversed() } }),
  ],
  [
    "promises pages that never move on",
    "page-cut",
    (page) => ({ ...page, records: [], entries: [], next: 0 }),
  ],
];

test.each(PAGE_LIES)(
  "a log that %s is caught, and learns nothing from what is asked next",
  async (_, code, lie) => {
    const { run, a, b, log, lies } = await privateScene();
    const { records } = await log.api.lookupPrefix({ prefix: "01" });
    const victim = records.find(({ reference }) => equalBytes(reference, b)).index;
    const [ofA, ofB] = [{ ownerStore: tempDir() }, { ownerStore: tempDir() }];
    lies.lookupPrefix = async (query) => lie(await log.api.lookupPrefix(query), victim, log.api);
    const lied = [await run([a], ofA), await run([b], ofB)];
    for (const { report } of lied) {
      expect(gist(report)).toMatchObject({ verdict: "found", completeness: "unknown" });
      expect(gist(report).findings).toContain(code);
      expect(report.logs[0].hiddenAmong).toBeUndefined();
    }
    expect(lied[0].sent).toEqual(lied[1].sent);

    lies.lookupPrefix = undefined;
    const after = [await run([a], ofA), await run([b], ofB)];
    for (const { paths } of after) expect(paths).toEqual(["checkpoint", "private/entries?prefix=01"]);
    expect(after.map(({ report }) => gist(report))).toMatchObject([
      { verdict: "verified", actions: ["a1", "a2"] },
      { verdict: "verified", actions: ["b1"] },
    ]);
  },
);

test("a resumed lookup catches a withheld new receipt, and an answer from an older index", async () => {
  const { run, a, log, lies, call } = await privateScene();
  const store = { ownerStore: tempDir() };
  await run([a], store);
  const old = await log.api.lookupPrefix({ prefix: "01" });
  await call(a, "a3");
  const empty = async (query) => ({ ...(await log.api.lookupPrefix(query)), records: [], entries: [] });
  lies.lookupPrefix = empty;
  expect(gist((await run([a], store)).report)).toMatchObject({
    actions: ["a1", "a2"],
    findings: ["receipt-withheld"],
  });
  lies.lookupPrefix = async (query) => {
    const page = await empty(query);
    return { ...page, head: { ...old.head, checkpoint: page.head.checkpoint } };
  };
  expect(gist((await run([a], store)).report).findings).toEqual(["index-not-last"]);
});

const invented = (bucket: number) => ({ bucket, chain: randomBytes(32), records: [] });
const CROWD_LIES: [string, (reply: CrowdReply, api: LogApi) => CrowdReply | Promise<CrowdReply>][] = [
  [
    "buckets that are not in its index",
    (reply) => ({ ...reply, buckets: [64, 65, 66, 67, 96, 97, 98, 99].map(invented) }),
  ],
  [
    "one bucket many times",
    (reply) => ({ ...reply, buckets: reply.buckets.flatMap((item) => [item, item, item, item]) }),
  ],
  [
    "records that are not in a bucket's chain",
    (reply) => ({
      ...reply,
      buckets: reply.buckets.map((item) => ({
        ...item,
        records: [1, 2, 3, 4].map((index) => ({
          index,
          reference: referenceUnder(item.bucket.toString(2).padStart(8, "0"), index),
        })),
      })),
    }),
  ],
  ["another prefix's crowd", (_, api) => api.crowd({ prefix: "", among: 4 })],
  ["an index that is not its checkpoint's", (reply) => ({ ...reply, path: reply.path.toReversed() })],
  [
    "a bucket that is truly empty",
    async (reply, api) => {
      const { bucket } = (await api.lookup({ reference: referenceUnder("01100000", 0) })).head;
      expect(bucket.chain).toEqual(EMPTY_CHAIN);
      return { ...reply, buckets: [{ bucket: 96, chain: bucket.chain, records: [] }], hashes: bucket.path };
    },
  ],
];

test.each(CROWD_LIES)("a log that counts %s draws out no further bit", async (_, lie) => {
  const { run, a, log, lies } = await privateScene();
  lies.crowd = async (query) => {
    const reply = await log.api.crowd(query);
    return query.prefix === "01" ? lie(reply, log.api) : reply;
  };
  const { report, paths } = await run([a]);
  expect(gist(report)).toMatchObject({
    verdict: "found",
    findings: ["crowd-invalid"],
    completeness: "unknown",
  });
  expect(paths.at(-1)).toBe("private/crowd?prefix=01&among=4");
});

test("a log that understates a crowd is only asked more widely", async () => {
  const { run, a, log, lies } = await privateScene();
  lies.crowd = (query) => log.api.crowd({ ...query, among: 1 });
  const { report, paths } = await run([a]);
  expect([report.verdict, report.logs[0].hiddenAmong, paths.at(-1)]).toEqual([
    "verified",
    22,
    "private/entries?prefix=",
  ]);
});
