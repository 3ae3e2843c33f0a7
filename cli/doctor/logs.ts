import { lookUp } from "../../src/client/lookup.ts";
import { equalBytes, toHex } from "../../src/crypto/bytes.ts";
import { randomBytes, sha256Text } from "../../src/crypto/primitives.ts";
import { counted } from "../../src/display.ts";
import { expected, SelloError } from "../../src/error.ts";
import { readPolicy } from "../../src/io/policy-file.ts";
import { request } from "../../src/io/request.ts";
import { MAX_NOTE_BYTES } from "../../src/limits.ts";
import { MAX_CLOCK_SKEW_MS } from "../../src/owner/check-revocation.ts";
import { checkFreshness } from "../../src/owner/history.ts";
import { readLogSources } from "../../src/owner/settings.ts";
import { parseNote, verifyCosignatures } from "../../src/tlog/note.ts";
import type { Policy, TrustedLog } from "../../src/tlog/policy.ts";
import { quorumsIntersect, type Witness } from "../../src/tlog/quorum.ts";
import { type Check, type DoctorFlags, type Notebook, namedPaths, notebook } from "./check.ts";
import type { HeldKey } from "./keys.ts";

const TIMEOUT_MS = 10_000;
/** A log stops sequencing while its clock is this far ahead. */
const TOLERATED_SKEW_MS = 60_000;

export async function checkPolicy(
  flags: DoctorFlags,
  held: readonly HeldKey[],
  note: Notebook,
): Promise<Policy | undefined> {
  const [path] = namedPaths("policy", flags);
  const mend = `Ask the log's operator for its policy, or run "sello dev" for a local one.`;
  if (!path) {
    const needy = held.find(({ role, isPrivate }) => isPrivate && role !== "issuer" && role !== "root");
    if (needy) note.problem("file-missing", `there is no log policy, which the ${needy.role} needs`, mend);
    return undefined;
  }
  const policy = await note.attempt(() => readPolicy(path), `Correct it. ${mend}`);
  if (!policy) return undefined;
  const { logs, witnesses, quorum, auditors } = policy;
  if (logs.length === 0) note.problem("policy-invalid", `${path} names no log`, mend);
  else
    note.ok(
      `${path} trusts ${counted(logs.length, "log")}, and witnesses ${witnesses.map(({ name }) => name).join(", ") || "none"}`,
    );

  for (const { role, path: file, publicKey } of held) {
    if (role !== "log" || logs.some(({ key }) => equalBytes(key.publicKey, publicKey))) continue;
    note.problem(
      "key-unlisted",
      `the log key ${file} is not in ${path}`,
      'Add the "log" line that "sello keygen log" printed.',
    );
  }
  if (!quorum) {
    // A witness needs only the logs' keys.
    if (held.length > 0 && held.every(({ role }) => role === "witness")) return undefined;
    note.problem(
      "quorum-missing",
      `${path} says "quorum none", but only witnessed receipts count`,
      "Add witnesses, and name their group as the quorum.",
    );
    return undefined;
  }
  if (!quorumsIntersect(quorum)) {
    const message =
      "two quorums need share no witness, so a log could show two histories, and no trail is ever proven complete";
    note.warning("quorums-disjoint", message, "Require more than half of the witnesses, such as 2 of 3.");
  }
  if (!auditors) {
    const how = 'Put the witnesses that audit in a group called "auditors", or reconstruct with --scan.';
    note.warning(
      "auditors-missing",
      "no witness is trusted to audit, so completeness is at best attested",
      how,
    );
  }
  return policy;
}

/** Asks each log and witness that the policy gives an address for. It only reads. */
export async function checkLogs(policy: Policy, { final }: DoctorFlags, checks: Check[]): Promise<void> {
  if (policy.logs.length === 0) return;
  const [note, ofWitness] = [notebook("log", checks), notebook("witness", checks)];
  const sources = await note.attempt(
    () => readLogSources({ policy, final }),
    "Give --final the log's last checkpoint, unchanged.",
  );
  const logs = (sources ?? []).map(async ({ log, api, final }) => {
    const checkpoint = await note.attempt(async () => {
      // No receipt has this reference, and the log must still prove that.
      const { checkpoint, pages, faults } = await lookUp(api, log, randomBytes(32));
      for await (const _page of pages);
      for (const fault of faults.values()) throw fault;
      return checkpoint;
    }, `Compare the policy's address and keys with those that the operator of ${log.url} publishes. If they agree, tell the operator.`);
    if (!checkpoint) return;
    const stale = checkFreshness(checkpoint, log, Date.now(), final);
    if (stale)
      note.unchecked(
        stale.code,
        stale.message,
        "If the clock is right, tell the log's operator. Pin a retired log with --final.",
      );
    else note.ok(`${log.url} proves its lookups, under a fresh checkpoint of size ${checkpoint.size}`);
    ofWitness.ok(`${checkpoint.cosigners.join(", ")} cosigned the newest checkpoint of ${log.url}`);
    if (log.auditors && !checkpoint.audited) {
      const message = `the auditors did not cosign the newest checkpoint of ${log.url}, so its completeness is only attested`;
      ofWitness.warning("auditors-absent", message, "Ask the log's operator whether they are running.");
    }
  });
  await Promise.all([
    ...logs,
    ...policy.logs.map((log) => checkClock(log, notebook("clock", checks))),
    ...policy.witnesses.map((witness) => checkWitness(witness, policy.logs[0] as TrustedLog, ofWitness)),
  ]);
}

async function checkClock({ endpoint, url }: TrustedLog, note: Notebook): Promise<void> {
  const asked = Date.now();
  const reply = await request(`${endpoint}/checkpoint`, {
    maxBytes: MAX_NOTE_BYTES,
    timeoutMs: TIMEOUT_MS,
  }).catch(expected);
  // A log that is down is told of once, as a log.
  if (reply instanceof SelloError) return;
  const theirs = Date.parse(reply.headers.get("date") ?? "") + (Number(reply.headers.get("age")) || 0) * 1000;
  if (Number.isNaN(theirs)) return;
  const skew = Math.max(asked - theirs, theirs - Date.now());
  if (skew <= TOLERATED_SKEW_MS) return note.ok(`this machine's clock is within a minute of that of ${url}`);
  const message = `this machine's clock is ${counted(Math.round(skew / 1000), "second")} ${asked > theirs ? "ahead of" : "behind"} that of ${url}`;
  note[skew > MAX_CLOCK_SKEW_MS ? "problem" : "warning"](
    "clock-skew",
    message,
    "Turn on network time here. If it is on, tell the log's operator.",
  );
}

/** Only the log must reach a witness, so one that does not answer us is no more than a warning. */
async function checkWitness({ name, key, url }: Witness, log: TrustedLog, note: Notebook): Promise<void> {
  if (!url) return;
  const monitor = `${url}/${toHex(sha256Text(log.key.name))}/checkpoint`;
  const reply = await request(monitor, { maxBytes: MAX_NOTE_BYTES, timeoutMs: TIMEOUT_MS }).catch(expected);
  if (reply instanceof SelloError || reply.status >= 500) {
    const message = `the witness ${name} does not answer: ${reply instanceof SelloError ? reply.message : `status ${reply.status}`}`;
    return note.warning(
      "witness-unreachable",
      message,
      "Check its address in the policy, and that it is running.",
    );
  }
  // The protocol lets a witness show no checkpoints.
  if (reply.status !== 200)
    return note.ok(`the witness ${name} answers at ${url}, and shows no checkpoint of ${log.url}`);
  const mend = `Ask the operator of ${name} for its key and address, and correct the policy.`;
  const times = await note.attempt(
    () => verifyCosignatures(parseNote(new TextDecoder().decode(reply.body)), key),
    mend,
  );
  if (times?.length) note.ok(`the witness ${name} answers at ${url}, and signs with the policy's key`);
  else if (times)
    note.problem(
      "witness-key-mismatch",
      `the witness at ${url} does not sign with the policy's key for ${name}`,
      mend,
    );
}
