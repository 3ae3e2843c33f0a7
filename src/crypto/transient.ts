const SLAB_BYTES = 64 * 1024;

let slab = new ArrayBuffer(0);
let used = 0;

/**
 * Zeroed bytes for a value that is soon dropped. An array of over 64 bytes costs a `malloc` and a
 * finalizer, so these are cut from a slab instead. Keeping one keeps its whole slab.
 */
export function transientBytes(length: number): Uint8Array {
  if (used + length > slab.byteLength) {
    slab = new ArrayBuffer(Math.max(length, SLAB_BYTES));
    used = 0;
  }
  used += length;
  return new Uint8Array(slab, used - length, length);
}

/** `concat`, for a value that is soon dropped. */
export function transientConcat(...parts: Uint8Array[]): Uint8Array {
  let length = 0;
  for (const part of parts) length += part.length;
  const joined = transientBytes(length);
  length = 0;
  for (const part of parts) {
    joined.set(part, length);
    length += part.length;
  }
  return joined;
}
