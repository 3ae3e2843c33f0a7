import type { NoteKey } from "./note-key.ts";

export interface Witness {
  /** Its name in the policy, which need not be its key's. */
  name: string;
  key: NoteKey;
  /** Where it takes checkpoints. Only a log needs this. */
  url?: string;
}

export interface Group {
  name: string;
  threshold: number;
  members: Quorum[];
}

/** Who must cosign. A witness appears in it at most once. */
export type Quorum = Witness | Group;

/**
 * The greatest t for which the witnesses that score t or more make a quorum,
 * or undefined if those that have a score make none.
 */
export function bestQuorumScore(
  quorum: Quorum,
  score: (witness: Witness) => number | undefined,
): number | undefined {
  if ("key" in quorum) return score(quorum);
  const scores = quorum.members
    .map((member) => bestQuorumScore(member, score))
    .filter((t) => t !== undefined);
  return scores.sort((a, b) => b - a)[quorum.threshold - 1];
}

export function isQuorumMet(quorum: Quorum, hasSigned: (witness: Witness) => boolean): boolean {
  return bestQuorumScore(quorum, (witness) => (hasSigned(witness) ? 0 : undefined)) !== undefined;
}

/** Whether any two quorums share a witness. If not, a log can show two histories, each with a quorum. */
export function quorumsIntersect(quorum: Quorum): boolean {
  if ("key" in quorum) return true;
  // A member that can itself be split counts for both sides.
  const splittable = quorum.members.filter((member) => !quorumsIntersect(member)).length;
  return 2 * quorum.threshold > quorum.members.length + splittable;
}
