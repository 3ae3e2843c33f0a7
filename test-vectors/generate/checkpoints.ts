import { signingKey } from "../../src/crypto/signing-key.ts";
import { base64, hex, keyOf, NOON, secretOf } from "./cast.ts";
import {
  checkpointText,
  cosignature,
  LOG_VKEY,
  logKey,
  POLICY,
  policyOf,
  rootOf,
  signedNote,
} from "./model-log.ts";
import { type Case, refused, type Suite } from "./suite.ts";

const tree = Array.from({ length: 7 }, (_, i) => Uint8Array.of(i));
const text = checkpointText(tree);

/** Witness wN cosigns 10 N seconds after noon. */
function cosignedBy(witnesses: string[], signed = text, key = logKey): string {
  return (
    signedNote(signed, key) +
    witnesses.map((name) => cosignature(signed, name, 10 * Number(name.slice(1)))).join("")
  );
}

function witnessed(
  name: string,
  input: object,
  cosigners: string[],
  [first, last]: [number, number],
  differences = {},
): Case {
  const times = { witnessedAt: NOON + first * 1000, asOf: NOON + last * 1000 };
  const verdict = { cosigners, ...times, audited: true, quorumsIntersect: true, ...differences };
  return { name, input, expected: { size: 7, root: hex(rootOf(tree)), ...verdict } };
}

const bad = (code: string, name: string, note: string, policy?: string): Case =>
  refused(code, name, { note, policy });
const [two, three] = [
  ["w1", "w2"],
  ["w1", "w2", "w3"],
];
const nested = policyOf("group auditors any w2 w3", "group both all w1 auditors", "quorum both");

export const checkpoints: Suite = {
  name: "checkpoints",
  operation:
    "Verify `note` as a checkpoint of the first log in `policy`, with its quorum. `asOf` is the latest time at or after which a whole quorum cosigned, and `witnessedAt` the earliest by which one had. `audited` is whether the group `auditors` is met, and `quorumsIntersect` whether any two quorums of the policy share a witness.",
  common: { policy: POLICY },
  cases: [
    witnessed("two of three", { note: cosignedBy(two) }, two, [20, 10]),
    witnessed("three of three", { note: cosignedBy(three) }, three, [20, 20]),
    witnessed("an unknown witness is passed over", { note: cosignedBy([...two, "w9"]) }, two, [20, 10]),
    witnessed("nested groups", { note: cosignedBy(["w1", "w3"]), policy: nested }, ["w1", "w3"], [30, 10]),
    witnessed(
      "a quorum without the auditors",
      { note: cosignedBy(["w1"]), policy: policyOf("group auditors any w3", "quorum w1") },
      ["w1"],
      [10, 10],
      { audited: false },
    ),
    witnessed(
      "quorums that need not overlap",
      { note: cosignedBy(["w2"]), policy: policyOf("group auditors any w1 w2", "quorum auditors") },
      ["w2"],
      [20, 20],
      { quorumsIntersect: false },
    ),
    bad("quorum-missing", "one of three", cosignedBy(["w1"])),
    bad("quorum-missing", "an unknown witness does not count", cosignedBy(["w1", "w9"])),
    bad("quorum-missing", "two from one side of a nested group", cosignedBy(["w2", "w3"]), nested),
    bad("quorum-missing", "quorum none", cosignedBy(three), policyOf("quorum none")),
    bad("witness-repeated", "one witness twice", cosignedBy(["w1"]) + cosignature(text, "w1", 11)),
    bad(
      "note-signature-invalid",
      "a quorum, and a cosignature of another tree",
      cosignedBy(two) + cosignature(checkpointText(tree.slice(1)), "w3"),
    ),
    bad("note-signature-invalid", "a changed size", cosignedBy(two).replace("\n7\n", "\n8\n")),
    bad(
      "checkpoint-unsigned",
      "another key under the log's name",
      cosignedBy(two, text, signingKey(logKey.kid, secretOf("stranger"))),
    ),
    bad(
      "checkpoint-wrong-log",
      "another log",
      cosignedBy(two, checkpointText(tree, "other.example/api"), keyOf("other.example/api")),
    ),
    bad(
      "checkpoint-malformed",
      "a size with a leading zero",
      cosignedBy(two, text.replace("\n7\n", "\n07\n")),
    ),
    bad("note-malformed", "Windows line endings", cosignedBy(two).replaceAll("\n", "\r\n")),
    bad("note-malformed", "no last newline", cosignedBy(two).trimEnd()),
    bad("policy-invalid", "no quorum line", cosignedBy(two), policyOf()),
    bad("policy-invalid", "a member twice", cosignedBy(two), policyOf("group g 2 w1 w1", "quorum g")),
    bad(
      "policy-invalid",
      "a threshold above the members",
      cosignedBy(two),
      policyOf("group g 3 w1 w2", "quorum g"),
    ),
  ],
};

const otherHistory = tree.with(2, Uint8Array.of(99));
/** RFC 6962's consistency proof from 3 leaves to 7. */
const FROM_THREE = [tree.slice(2, 3), tree.slice(3, 4), tree.slice(0, 2), tree.slice(4)].map(rootOf);

function evidence(smaller: Uint8Array[], prefix: Uint8Array[], proof: Uint8Array[], key = logKey): object {
  const notes = { smaller: signedNote(checkpointText(smaller), key), larger: signedNote(text) };
  return {
    fork: { format: "sello-fork/1", ...notes, prefixRoot: base64(rootOf(prefix)), proof: base64(...proof) },
  };
}

export const forks: Suite = {
  name: "forks",
  operation:
    "Check that `fork` shows two histories signed by `logKey`: `proof` shows that the larger tree begins with `prefixRoot`, and the smaller checkpoint gives that many leaves another root. Give the two sizes.",
  common: { logKey: LOG_VKEY },
  cases: [
    { name: "two roots for one size", input: evidence(otherHistory, tree, []), expected: { sizes: [7, 7] } },
    {
      name: "a rewritten leaf",
      input: evidence(otherHistory.slice(0, 3), tree.slice(0, 3), FROM_THREE),
      expected: { sizes: [3, 7] },
    },
    refused("fork-unproven", "an honest log", evidence(tree.slice(0, 3), tree.slice(0, 3), FROM_THREE)),
    refused(
      "fork-unproven",
      "an honest log, with an invented prefix",
      evidence(tree.slice(0, 3), otherHistory.slice(0, 3), FROM_THREE),
    ),
    refused(
      "checkpoint-unsigned",
      "a checkpoint that the log did not sign",
      evidence(otherHistory, tree, [], keyOf("stranger")),
    ),
  ],
};
