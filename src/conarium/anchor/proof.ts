import { equalBytes } from "../../crypto/bytes.ts";
import type { Operation } from "./operations.ts";

/** An OpenTimestamps proof: paths of operations from a digest to those who vouch for their results. */
export interface Proof {
  /** The tag of the hash that made the digest, which is the root's message. */
  hashTag: number;
  root: ProofNode;
}

export interface ProofNode {
  message: Uint8Array;
  /** Never empty, and in the order of their bytes. */
  branches: Branch[];
}

export type Branch = Attestation | Step;

export interface Step extends Operation {
  kind: "step";
  next: ProofNode;
}

export type Attestation =
  | { kind: "pending"; url: string }
  | { kind: "bitcoin"; height: number }
  | { kind: "unknown"; tag: Uint8Array; payload: Uint8Array };

/** An attestation with the message that it is about. */
type Attested<Kind> = Extract<Attestation, { kind: Kind }> & { message: Uint8Array };

export function attestationsOf<Kind extends Attestation["kind"]>(
  root: ProofNode,
  kind: Kind,
): Attested<Kind>[] {
  const found: Attested<Kind>[] = [];
  function visit({ message, branches }: ProofNode): void {
    for (const branch of branches) {
      if (branch.kind === "step") visit(branch.next);
      else if (branch.kind === kind) found.push({ ...branch, message } as Attested<Kind>);
    }
  }
  visit(root);
  return found;
}

/** The first tree, with each path of the second that it lacks. Both start from one message. */
export function mergeNodes(first: ProofNode, second: ProofNode): ProofNode {
  const branches = [...first.branches];
  for (const branch of second.branches) {
    const at = branches.findIndex((known) => sameBranch(known, branch));
    const known = branches[at];
    // A new path is merged too, into nothing: other clients keep only one of two equal operations.
    const merged =
      branch.kind === "step"
        ? {
            ...branch,
            next: mergeNodes(
              known?.kind === "step" ? known.next : { ...branch.next, branches: [] },
              branch.next,
            ),
          }
        : branch;
    branches[known ? at : branches.length] = merged;
  }
  return { message: first.message, branches };
}

/** Merges `addition` in at the first node that has its message. Without such a node, gives `root` itself. */
export function graft(root: ProofNode, addition: ProofNode): ProofNode {
  if (equalBytes(root.message, addition.message)) return mergeNodes(root, addition);
  for (const [at, branch] of root.branches.entries()) {
    if (branch.kind !== "step") continue;
    const next = graft(branch.next, addition);
    if (next === branch.next) continue;
    return { ...root, branches: root.branches.map((other, i) => (i === at ? { ...branch, next } : other)) };
  }
  return root;
}

function sameBranch(a: Branch, b: Branch): boolean {
  if (a.kind === "step") return b.kind === "step" && a.tag === b.tag && equalBytes(a.argument, b.argument);
  if (a.kind === "pending") return b.kind === "pending" && a.url === b.url;
  if (a.kind === "bitcoin") return b.kind === "bitcoin" && a.height === b.height;
  return b.kind === "unknown" && equalBytes(a.tag, b.tag) && equalBytes(a.payload, b.payload);
}
