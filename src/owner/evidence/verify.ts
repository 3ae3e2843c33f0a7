import { expected, SelloError } from "../../error.ts";
import { describeKid, type Registry, resolveSigner } from "../../identity/registry.ts";
import { unseal } from "../../receipt/seal.ts";
import { formatTimestamp } from "../../receipt/timestamp.ts";
import { verifyCheckpoint } from "../../tlog/checkpoint.ts";
import { hashLeaf, type TreeHead, verifyInclusion } from "../../tlog/merkle.ts";
import type { Policy, TrustedLog } from "../../tlog/policy.ts";
import { verifyWitnessedCheckpoint, type WitnessedCheckpoint } from "../../tlog/witnessed.ts";
import { attestationOf, checkPlacement, checkRevocation, type VerifiedReceipt } from "../check-receipt.ts";
import {
  isWitnessedInTime,
  REVOCATION_UNCHECKED,
  revocationBackdated,
  revocationUnchecked,
} from "../check-revocation.ts";
import type { Report } from "../report.ts";
import { type Exhibit, type Inclusion, type Place, parseEvidence } from "./format.ts";

/** What no evidence shows. Whoever presents a verdict presents these with it. */
export const EVIDENCE_CAVEATS = [
  "It does not show whose agent acted: a receipt names a token, not a person.",
  "It does not show what was left out: whoever made the file chose its receipts.",
] as const;

/** The verifier's own. Nothing in an evidence file is ever taken as a key. */
export interface Verifier {
  registry: Registry;
  policy: Policy;
}

export interface EvidenceCheck {
  name: "witnessed" | "included" | "registered" | "unrevoked" | "signed" | "opened";
  verdict: Report["verdict"];
  /** In plain words. It may quote text from the file. */
  message: string;
  /** Set unless it verified. */
  code?: string;
}

export interface ExhibitReport extends Place {
  verdict: Report["verdict"];
  /** In order, up to the first that did not verify. */
  checks: EvidenceCheck[];
  /** What the receipt says, if it verified. Its times are Unix milliseconds. */
  receipt?: VerifiedReceipt;
}

export interface EvidenceReport {
  /** The worst of the receipts': `found` outranks `unchecked`, which outranks `verified`. */
  verdict: Report["verdict"];
  receipts: ExhibitReport[];
  caveats: readonly string[];
}

/** A checkpoint that its log signed, and either its quorum or why it has none under this policy. */
type Opened = { head: TreeHead; quorum: WitnessedCheckpoint | SelloError };

const NO_QUORUM = ["quorum-missing", "witness-repeated"];
const UNCHECKED = [...NO_QUORUM, "log-untrusted", REVOCATION_UNCHECKED];

/**
 * Checks an evidence file, offline. It throws only if the bytes are no such file.
 *
 * @example
 * const { verdict, receipts } = await verifyEvidence(bytes, { registry, policy });
 */
export async function verifyEvidence(file: Uint8Array, verifier: Verifier): Promise<EvidenceReport> {
  const { checkpoints, receipts: exhibits } = parseEvidence(file);
  const opened = new Map<string, Opened | SelloError>();
  const open = ({ checkpoint }: Inclusion, log: TrustedLog): Opened => {
    const name = `${checkpoint} ${log.url}`;
    const known = opened.get(name) ?? openCheckpoint(checkpoints[checkpoint] as string, log);
    opened.set(name, known);
    if (known instanceof SelloError) throw known;
    return known;
  };
  const receipts: ExhibitReport[] = [];
  for (const exhibit of exhibits) receipts.push(await verifyExhibit(exhibit, verifier, open));
  const worst = (["found", "unchecked"] as const).find((bad) =>
    receipts.some(({ verdict }) => verdict === bad),
  );
  return { verdict: worst ?? "verified", receipts, caveats: EVIDENCE_CAVEATS };
}

function openCheckpoint(note: string, log: TrustedLog): Opened | SelloError {
  try {
    const witnessed = verifyWitnessedCheckpoint(note, log);
    return { head: witnessed, quorum: witnessed };
  } catch (thrown) {
    const error = expected(thrown);
    // Witnesses come and go, so the verifier's may have cosigned only one of a receipt's two checkpoints.
    return NO_QUORUM.includes(error.code) ? { head: verifyCheckpoint(note, log.key), quorum: error } : error;
  }
}

async function verifyExhibit(
  { log: url, index, leaf, secret, latest, earliest }: Exhibit,
  { registry, policy }: Verifier,
  open: (inclusion: Inclusion, log: TrustedLog) => Opened,
): Promise<ExhibitReport> {
  const checks: EvidenceCheck[] = [];
  let name: EvidenceCheck["name"] = "witnessed";
  const passed = (message: string, next: typeof name): void => {
    checks.push({ name, verdict: "verified", message });
    name = next;
  };
  try {
    const log = policy.logs.find((trusted) => trusted.url === url);
    if (!log) throw new SelloError("log-untrusted", `the log ${url.slice(0, 200)} is not in your policy`);
    const proofs = (earliest ? [earliest, latest] : [latest]).map((proof) => ({
      ...proof,
      ...open(proof, log),
    }));
    const [first] = proofs
      .flatMap(({ quorum }) => (quorum instanceof SelloError ? [] : quorum))
      .sort((a, b) => a.witnessedAt - b.witnessedAt);
    if (!first) throw proofs.at(-1)?.quorum;
    const witnessedAt = formatTimestamp(Math.min(first.witnessedAt, 8e15));
    passed(`${first.cosigners.join(", ")} had cosigned the log's checkpoint by ${witnessedAt}`, "included");

    const leaves = [{ index, hash: hashLeaf(leaf) }];
    const included = proofs.every(({ head, hashes }) => verifyInclusion(leaves, head, hashes));
    const placed = checkPlacement({ index, leaf, included }, url);
    passed(
      `it is entry ${index} of ${url}, which took it at ${formatTimestamp(placed.integratedTime)}`,
      "registered",
    );

    const { kid, envelope, integratedTime } = placed;
    const signer = resolveSigner(registry, kid);
    passed(`the registry gives the key ${describeKid(kid)} to ${signer.service}`, "unrevoked");

    const revokedAt = checkRevocation(placed, registry);
    if (revokedAt === undefined) passed("the registry does not revoke that key", "signed");
    else if (isWitnessedInTime(first.witnessedAt, revokedAt))
      passed(
        `it was logged, and witnessed in time, before that key's revocation at ${formatTimestamp(revokedAt)}`,
        "signed",
      );
    else if (earliest && !(proofs[0]?.quorum instanceof SelloError)) throw revocationBackdated(revokedAt);
    else throw revocationUnchecked("the file has no early one that your witnesses cosigned");

    const body = await unseal(envelope, signer, [{ sharedSecret: secret }]).catch(expected);
    if (body instanceof SelloError && body.code === "signature-invalid") throw body;
    passed(`${signer.service} signed it`, "opened");
    if (body instanceof SelloError)
      throw body.code === "decryption-failed"
        ? new SelloError(body.code, "the secret in the file does not open it")
        : body;
    passed("the secret in the file opens it, and its contents are well formed", name);

    const receipt = { ...attestationOf(envelope, signer.service, body), log: url, index, integratedTime };
    return { log: url, index, verdict: "verified", checks, receipt };
  } catch (thrown) {
    const { code, message } = expected(thrown);
    const verdict = UNCHECKED.includes(code) ? "unchecked" : "found";
    return { log: url, index, verdict, checks: [...checks, { name, verdict, code, message }] };
  }
}
