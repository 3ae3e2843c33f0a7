import { deepStrictEqual } from "node:assert";
import { readFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { parseRegistry } from "../../src/identity/registry.ts";
import { diverge } from "../../src/owner/divergence/diverge.ts";
import { readTraces } from "../../src/owner/divergence/traces.ts";
import { verifyEvidence } from "../../src/owner/evidence/verify.ts";
import { doneRecord, putRecord, replay } from "../../src/service/outbox/record.ts";
import { parsePolicy } from "../../src/tlog/policy.ts";
import { hash, LOG_URL } from "../../test-vectors/generate/cast.ts";
import { unpack } from "../fixtures/archive.ts";
import { mutateBytes, mutateText } from "./mutate-bytes.ts";
import { mutateJson } from "./mutate-json.ts";
import { saved } from "./scratch.ts";
import { must, type Target, validInputsOf } from "./target.ts";

unpack("core-1", ".");
const verifier = {
  registry: parseRegistry(readFileSync("registry.json"), "the registry"),
  policy: parsePolicy(readFileSync("log.policy", "utf8")),
};
const evidence = JSON.parse(readFileSync("evidence.json", "utf8"));
const disclosed = (await verifyEvidence(readFileSync("evidence.json"), verifier)).receipts;

const stored = [1, 2, 3].map((id) => ({ id, at: id, log: LOG_URL, envelope: Buffer.from(hash(`${id}`)) }));
const records = [putRecord(stored.slice(0, 2)), putRecord(stored.slice(2)), doneRecord(stored.slice(0, 1))];
const journal = Buffer.concat([...records, Buffer.alloc(20)]);

const [startTime, endTime] = ["2027-01-01T12:00:10Z", "2027-01-01T12:00:11.250000"];
const run = {
  id: "r",
  trace_id: "t",
  run_type: "tool",
  name: "refund",
  start_time: startTime,
  end_time: endTime,
};
const observation = { id: "o", traceId: "t", type: "TOOL", name: "refund", startTime, endTime };
const compared = validInputsOf("divergence");
const traces = [
  compared.flatMap(({ traces }) => traces),
  [{ data: [{ ...observation, level: "ERROR", input: '{"order":1}', output: { ok: 1 }, metadata: {} }] }],
  [
    [
      {
        ...run,
        inputs: { order: 1 },
        outputs: { output: "ok" },
        child_runs: [{ ...run, id: "c", error: "" }],
      },
    ],
  ],
];

export const FILE_TARGETS: Record<string, Target> = {
  evidence: {
    share: 7,
    make: (random) => Buffer.from(mutateJson(random, evidence)),
    async read(file) {
      const verified = (await verifyEvidence(file, verifier)).receipts.flatMap(
        ({ receipt }) => receipt ?? [],
      );
      return verified.length > 0 ? verified : undefined;
    },
    accepted(verified) {
      for (const receipt of verified)
        deepStrictEqual(receipt, disclosed.find(({ index }) => index === receipt.index)?.receipt);
      must(new Set(verified.map(({ index }) => index)).size === verified.length, "each counts once");
    },
  },
  // A journal is the service's own file, so its reader faces damage, and no forger who mends checksums.
  "outbox-record": {
    share: 40,
    make: (random) =>
      random.oneIn(2) ? mutateBytes(random, journal) : Buffer.from(mutateText(random, journal.toString())),
    read: replay,
    accepted({ entries, size }, file) {
      for (const entry of entries) must(isDeepStrictEqual(entry, stored[entry.id - 1]), "each entry was put");
      if (`\n${file}`.includes(`\n${records[1]}`))
        must(
          entries.some(({ id }) => id === 3),
          "a whole line outlives damage to the others",
        );
      must(!file.subarray(size).includes("\n"), "it was read to its last line");
    },
  },
  trace: {
    share: 15,
    make(random) {
      const document = () => random.pick(random.pick(traces));
      const before = random.oneIn(4) ? `${JSON.stringify(document())}\n` : "";
      return { text: before + mutateJson(random, document()), report: random.below(compared.length) };
    },
    read: ({ text }) => readTraces([saved(text)]),
    accepted(read, { report }) {
      for (const { span } of read.nodes.values())
        must(Number.isSafeInteger(span.start) && span.start <= span.end, "each span has a period");
      must(JSON.stringify(diverge(compared[report].report, read)), "it can be compared and printed");
    },
  },
};
