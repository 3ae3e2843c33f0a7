import { toHex } from "../crypto/bytes.ts";
import type { KeyPair } from "../crypto/provider.ts";
import { expected } from "../error.ts";
import { type Registry, resolveSigner } from "../identity/registry.ts";
import { unseal } from "../receipt/seal.ts";
import { unpackLeaves } from "./batch.ts";
import { type Attestation, attestationOf, checkPlacement } from "./check-receipt.ts";

// The costly checks, which need nothing but the leaf and so can run on any thread.

export interface InspectionKeys {
  registry: Registry;
  ownerKeys: readonly KeyPair[];
  /** If set, entries that a lookup returns under any other service's key are not worth checking. */
  services?: readonly string[];
}

export interface InspectionJob {
  log: string;
  batch: Uint8Array;
  /** The reference that was looked up. A scan has none. */
  reference?: Uint8Array;
  /** The leaves that the log failed to prove. */
  unproven?: readonly number[];
}

/** What became of one leaf, revocation aside. With neither an attestation nor a failure, it was passed over. */
export interface Inspection {
  index: number;
  /** Set if it is a receipt in its right place. */
  placed?: { kid: string; integratedTime: number };
  /** In hex. Set if it is placed, and a scan found it. */
  reference?: string;
  attestation?: Attestation;
  failure?: { code: string; message: string };
}

export async function inspect(
  { log, batch, reference, unproven }: InspectionJob,
  { registry, ownerKeys, services }: InspectionKeys,
): Promise<Inspection[]> {
  const inspections: Inspection[] = [];
  for (const { index, leaf } of unpackLeaves(batch)) {
    const inspection: Inspection = { index };
    inspections.push(inspection);
    try {
      const included = !unproven?.includes(index);
      const { envelope, kid, integratedTime } = checkPlacement({ index, leaf, included }, log, reference);
      inspection.placed = { kid, integratedTime };
      if (!reference) inspection.reference = toHex(envelope.header.tokenReference);
      else if (!isExpected(registry.signers.get(kid)?.service, services)) continue;
      const signer = resolveSigner(registry, kid);
      inspection.attestation = attestationOf(
        envelope,
        signer.service,
        await unseal(envelope, signer, ownerKeys),
      );
    } catch (thrown) {
      const { code, message } = expected(thrown);
      inspection.failure = { code, message };
    }
  }
  return inspections;
}

export function isExpected(service: string | undefined, services: InspectionKeys["services"]): boolean {
  return !services || (service !== undefined && services.includes(service));
}
