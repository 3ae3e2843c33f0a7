import { onTestFinished } from "vitest";
import { type LogOptions, openLog } from "../../log-server/log.ts";
import { memoryLogStore } from "../../log-server/store/memory.ts";
import { createWitness, memoryWitnessStore } from "../../log-server/witness/witness.ts";
import { signingKey } from "../../src/crypto/signing-key.ts";
import type { SelloError } from "../../src/error.ts";
import { originOf } from "../../src/receipt/log-url.ts";
import { formatVkey, noteKey } from "../../src/tlog/note-key.ts";
import { parsePolicy } from "../../src/tlog/policy.ts";
import type { AddCheckpoint } from "../../src/tlog/witness-protocol.ts";
import { verifyWitnessedCheckpoint } from "../../src/tlog/witnessed.ts";
import { LOG_URL } from "./fixtures.ts";

export const PATIENT = { timeout: 30_000, interval: 10 };
export const START = Date.UTC(2027, 0, 1);
export const DOWN = async () => ({ status: 503, contentType: "text/plain", body: "down" });

/** A promise that the test settles. */
export function gate() {
  let open: () => void;
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  onTestFinished(() => open());
  return { opened, open };
}

/** A log's parts, each open to tampering: a store, three real witnesses, and the clocks of both sides. */
export function rig({ rules = "group most 2 w1 w2 w3\nquorum most", store = memoryLogStore() } = {}) {
  const key = signingKey(originOf(LOG_URL));
  const keys = Object.fromEntries(
    ["w1", "w2", "w3"].map((name) => [name, signingKey(`witness.test/${name}`)]),
  );
  const policy = parsePolicy(
    [
      `log ${formatVkey(noteKey(key.kid, "log", key.publicKey))}`,
      ...Object.entries(keys).map(
        ([name, { kid, publicKey }]) => `witness ${name} ${formatVkey(noteKey(kid, "witness", publicKey))}`,
      ),
      rules,
    ].join("\n"),
  );
  const clock = { time: START, logLead: 0 };
  const honest: Record<string, AddCheckpoint> = {};
  for (const [name, witnessKey] of Object.entries(keys)) {
    honest[name] = createWitness({
      key: witnessKey,
      logs: policy.logs,
      store: memoryWitnessStore(),
      now: () => clock.time,
    }).addCheckpoint;
  }
  /** What the log reaches. A test replaces these. */
  const witnesses = { ...honest };
  const problems: SelloError[] = [];
  const trusted = policy.logs[0];

  async function open(options: Partial<LogOptions> = {}) {
    const log = await openLog({
      key,
      store,
      policy,
      bits: 8,
      quorumWaitMs: 30_000,
      now: () => clock.time + clock.logLead,
      connectWitness:
        ({ name }) =>
        (request) =>
          witnesses[name](request),
      onProblem: (problem) => problems.push(problem as SelloError),
      ...options,
    });
    onTestFinished(() => log.close());
    return log;
  }
  const verify = (note: string) => verifyWitnessedCheckpoint(note, trusted);
  const codes = () => problems.map((problem) => problem.code);
  return { key, keys, store, policy, trusted, clock, honest, witnesses, problems, codes, open, verify };
}
