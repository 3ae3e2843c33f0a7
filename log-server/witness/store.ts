import { equalBytes } from "../../src/crypto/bytes.ts";

/** What a witness remembers: a few values under short ASCII keys. A write resolves only once it is durable. */
export interface WitnessStore {
  get(key: string): Promise<Uint8Array | undefined>;
  put(key: string, value: Uint8Array): Promise<void>;
  /** Writes only if the key still holds `old`, atomically among all who share the store. Says whether it did. */
  swap(key: string, old: Uint8Array | undefined, value: Uint8Array): Promise<boolean>;
  close(): Promise<void>;
}

export function isSameValue(a: Uint8Array | undefined, b: Uint8Array | undefined): boolean {
  return a && b ? equalBytes(a, b) : a === b;
}

/** For tests and benchmarks. A witness that forgets will cosign a fork. */
export function memoryWitnessStore(): WitnessStore {
  const values = new Map<string, Uint8Array>();
  return {
    get: async (key) => values.get(key),
    async put(key, value) {
      values.set(key, value);
    },
    async swap(key, old, value) {
      if (!isSameValue(values.get(key), old)) return false;
      values.set(key, value);
      return true;
    },
    async close() {},
  };
}
