const KIB = 1024;
const MIB = 1024 * KIB;

export const MAX_ENVELOPE_BYTES = 16 * KIB;
export const MAX_BATCH_ENVELOPES = 4096;
export const MAX_BATCH_BYTES = 4 * MIB;
export const MAX_TOKEN_BYTES = 16 * KIB;
export const MAX_ACTION_TYPE_BYTES = 512;
export const MAX_RECIPIENTS = 8;
export const MAX_CBOR_DEPTH = 32;
export const MAX_JSON_DEPTH = 512;
export const MAX_REGISTRY_BYTES = 16 * MIB;
export const MAX_JWKS_BYTES = MIB;
export const MAX_NOTE_BYTES = 256 * KIB;
export const MAX_LOOKUP_PAGE_BYTES = 16 * MIB;
export const MAX_EVIDENCE_BYTES = 64 * MIB;
export const MAX_EVIDENCE_RECEIPTS = 10_000;
export const MAX_CONARIUM_RECEIPT_BYTES = MIB;
