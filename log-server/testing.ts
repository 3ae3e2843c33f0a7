import type { Connect, LogApi } from "../src/client/log-api.ts";
import { type SigningKey, signingKey } from "../src/crypto/signing-key.ts";
import { SelloError } from "../src/error.ts";
import { originOf, requireCanonicalLogUrl } from "../src/receipt/log-url.ts";
import { formatVkey, type NoteRole, noteKey } from "../src/tlog/note-key.ts";
import { type Policy, parsePolicy } from "../src/tlog/policy.ts";
import { type Log, type LogOptions, openLog } from "./log.ts";
import { memoryLogStore } from "./store/memory.ts";
import { createWitness, memoryWitnessStore } from "./witness/witness.ts";

const WITNESSES = ["w1", "w2", "w3"];

export interface TestLogOptions extends Pick<LogOptions, "bits" | "registry" | "now"> {
  /** The log's identity. Nothing is ever sent there. */
  url?: string;
}

export interface TestLog {
  url: string;
  /** Trusts this log, under any two of its three auditing witnesses. */
  policy: Policy;
  policyText: string;
  api: LogApi;
  /** For a notary or `reconstruct`, in place of HTTP. */
  connect: Connect;
  /** With these a test can say what a dishonest log or witness would. */
  keys: { log: SigningKey; witnesses: SigningKey[] };
  close(): Promise<void>;
}

/**
 * A real log in memory, with real witnesses in the same process. Without a `registry` it admits
 * any key. The log and its witnesses share `now`.
 *
 * @example
 * const log = await createTestLog();
 * const { results, proof } = await log.api.append([envelope]);
 * await log.close();
 */
export async function createTestLog(options: TestLogOptions = {}): Promise<TestLog> {
  const { url = "https://log.test/api", bits, registry, now } = options;
  const key = signingKey(originOf(requireCanonicalLogUrl(url)));
  const witnessKeys = WITNESSES.map((name) => signingKey(`witness.test/${name}`));
  const policyText = [
    `log ${vkeyOf(key, "log")}`,
    ...witnessKeys.map((witnessKey, i) => `witness ${WITNESSES[i]} ${vkeyOf(witnessKey, "witness")}`),
    `group auditors 2 ${WITNESSES.join(" ")}`,
    "quorum auditors\n",
  ].join("\n");
  const policy = parsePolicy(policyText);

  const audit = (): Pick<LogApi, "checkpoint" | "tile"> => ({
    checkpoint: async () => (await opening).checkpoint(),
    tile: async (tile) => (await opening).tile(tile),
  });
  const witnesses = witnessKeys.map((witnessKey) =>
    createWitness({ key: witnessKey, logs: policy.logs, store: memoryWitnessStore(), now, audit }),
  );
  const opening: Promise<Log> = openLog({
    key,
    store: memoryLogStore(),
    policy,
    bits,
    registry,
    now,
    connectWitness: ({ name }) => witnesses[WITNESSES.indexOf(name)]?.addCheckpoint,
  });
  const log = await opening;
  await log.checkpoint();

  return {
    url,
    policy,
    policyText,
    api: log,
    connect(trusted) {
      if (trusted.url === url) return log;
      throw new SelloError("unreachable", `cannot reach ${trusted.url}: this test log is ${url}`);
    },
    keys: { log: key, witnesses: witnessKeys },
    async close() {
      await log.close();
      await Promise.all(witnesses.map((witness) => witness.close()));
    },
  };
}

function vkeyOf({ kid, publicKey }: SigningKey, role: NoteRole): string {
  return formatVkey(noteKey(kid, role, publicKey));
}
