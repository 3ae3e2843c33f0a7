import { startResponseHash } from "./hashes.ts";

const NOTHING = new Uint8Array(0);

/** A response whose head is fixed, and whose body is hashed as it passes. */
export interface ResponseBody {
  readonly status: number;
  /** Set if the bytes that pass here are already compressed. */
  readonly encoding: string | undefined;
  /** True if the head alone is the whole response, so that it too must wait for the receipt. */
  readonly empty: boolean;
  /** Hashes a chunk, and gives the part of it that can go out without completing the response. */
  pass(chunk: Uint8Array): Uint8Array;
  /** Hashes the last chunk, and gives all that is still to be sent once the receipt is on disk. */
  last(chunk?: Uint8Array): Uint8Array;
  /** `short`: there were fewer bytes than `Content-Length` promised. */
  seal(): { outputHash: Uint8Array; bytes: number; short: boolean };
}

export function meterResponse(
  method: string,
  status: number,
  header: (name: string) => unknown,
): ResponseBody {
  const hash = startResponseHash(status);
  const declared = String(header("content-length")).trim();
  const bodiless = method === "HEAD" || status === 204 || status === 304;
  const length = bodiless ? 0 : /^\d+$/.test(declared) ? Number(declared) : undefined;
  let bytes = 0;
  let held: Uint8Array = NOTHING;

  /** A client reads no further than the declared length, so neither does the hash. */
  function take(chunk: Uint8Array): Uint8Array {
    const taken =
      length !== undefined && bytes + chunk.length > length ? chunk.subarray(0, length - bytes) : chunk;
    hash.update(taken);
    bytes += taken.length;
    return taken;
  }

  return {
    status,
    encoding: header("content-encoding")?.toString(),
    empty: length === 0,
    pass(chunk) {
      const taken = take(chunk);
      if (bytes !== length || taken.length === 0) return taken;
      held = Uint8Array.from(taken.subarray(-1));
      return taken.subarray(0, -1);
    },
    last: (chunk = NOTHING) => (held.length > 0 ? held : take(chunk)),
    seal: () => ({ outputHash: hash.digest(), bytes, short: bytes < (length ?? 0) }),
  };
}
