import { provider } from "#primitives";

export const { toText, fromText } = provider;

const encoder = new TextEncoder();

export function utf8(text: string): Uint8Array {
  return encoder.encode(text);
}

export function toHex(bytes: Uint8Array): string {
  return toText(bytes, "hex");
}

/** Not constant-time: for hashes and other public values. */
export function equalBytes(a: Uint8Array, b: Uint8Array): boolean {
  if (a.length !== b.length) return false;
  for (let i = 0; i < a.length; i++) if (a[i] !== b[i]) return false;
  return true;
}

/** Eight big-endian bytes. Bit operators stop at 32 bits, so this divides. */
export function u64(value: number): Uint8Array {
  const bytes = new Uint8Array(8);
  for (let i = 7, rest = value; rest > 0; i--, rest = Math.floor(rest / 256)) bytes[i] = rest % 256;
  return bytes;
}

/** The inverse of `u64`. The result is exact only if it is a safe integer, which the caller checks. */
export function readU64(bytes: Uint8Array, offset: number): number {
  let value = 0;
  for (let i = offset; i < offset + 8; i++) value = value * 256 + (bytes[i] as number);
  return value;
}

/** Views of equal length that tile the bytes, or undefined if some would be left over. */
export function splitBytes(bytes: Uint8Array, length: number): Uint8Array[] | undefined {
  if (bytes.length % length !== 0) return undefined;
  return Array.from({ length: bytes.length / length }, (_, i) =>
    bytes.subarray(i * length, (i + 1) * length),
  );
}

export function concat(...parts: Uint8Array[]): Uint8Array<ArrayBuffer> {
  return joinBytes(parts);
}

/** `concat` for a list that may be too long to spread. */
export function joinBytes(parts: readonly Uint8Array[]): Uint8Array<ArrayBuffer> {
  const joined = new Uint8Array(parts.reduce((length, part) => length + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    joined.set(part, offset);
    offset += part.length;
  }
  return joined;
}
