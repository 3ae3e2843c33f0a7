import type { Option } from "commander";
import { loadRegistry } from "../src/identity/registry-source.ts";
import { readBytes } from "../src/io/files.ts";
import { MAX_EVIDENCE_BYTES } from "../src/limits.ts";
import { withRememberedRevocations } from "../src/owner/evidence/revocations.ts";
import { type EvidenceReport, verifyEvidence } from "../src/owner/evidence/verify.ts";
import { readOwnerPolicy } from "../src/owner/settings.ts";
import { dirOption, policyOption, registryOptions } from "./options.ts";

// What the commands that take an evidence file share.

export interface VerifierFlags {
  policy?: string;
  registry?: string[];
  rootPub?: string[];
  dir?: string;
}

export function verifierOptions(): Option[] {
  return [policyOption(), ...registryOptions(), dirOption()];
}

export function readEvidenceFile(path: string): Promise<Uint8Array> {
  return readBytes(path, { what: "evidence", maxBytes: MAX_EVIDENCE_BYTES });
}

export async function verifyUnder(flags: VerifierFlags, file: Uint8Array): Promise<EvidenceReport> {
  const policy = await readOwnerPolicy(flags);
  const registry = await withRememberedRevocations(await loadRegistry(flags), flags);
  return verifyEvidence(file, { policy, registry });
}
