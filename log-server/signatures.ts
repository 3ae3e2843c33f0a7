import { joinBytes } from "../src/crypto/bytes.ts";
import { startPool, type WorkerPool } from "../src/io/worker-pool.ts";
import { splitCborSequence } from "../src/receipt/cbor.ts";
import { isSignedBy, parseEnvelope } from "../src/receipt/envelope.ts";

/** About 10 ms of work, after which other requests get a turn. */
const SIGNATURES_A_JOB = 128;

/** A well-formed envelope, and the key that should have signed it. */
export interface Claim {
  envelope: Uint8Array;
  publicKey: Uint8Array;
}

interface Job {
  /** Joined anew, because sending a view to a worker would copy all of the request behind it. */
  envelopes: Uint8Array;
  publicKeys: Uint8Array[];
}

export interface SignatureChecker {
  check(claims: readonly Claim[]): Promise<boolean[]>;
  close(): void;
}

export function checkJob({ envelopes, publicKeys }: Job): boolean[] {
  return Array.from(splitCborSequence(envelopes), (bytes, i) =>
    isSignedBy(parseEnvelope(bytes), publicKeys[i] as Uint8Array),
  );
}

/** Checks a few signatures on this thread, and shares out a big batch. The first such batch starts the workers. */
export function createSignatureChecker(): SignatureChecker {
  let pool: WorkerPool<Job, boolean[]> | undefined;
  return {
    async check(claims) {
      if (claims.length <= SIGNATURES_A_JOB) return checkJob(jobOf(claims));
      const entry = new URL("./signature-worker", import.meta.url);
      pool ??= startPool({ work: checkJob, entry, context: undefined });
      const verdicts: Promise<boolean[]>[] = [];
      for (let start = 0; start < claims.length; start += SIGNATURES_A_JOB)
        verdicts.push(pool.run(jobOf(claims.slice(start, start + SIGNATURES_A_JOB))));
      return (await Promise.all(verdicts)).flat();
    },
    close: () => pool?.close(),
  };
}

function jobOf(claims: readonly Claim[]): Job {
  return {
    envelopes: joinBytes(claims.map(({ envelope }) => envelope)),
    publicKeys: claims.map(({ publicKey }) => publicKey),
  };
}
