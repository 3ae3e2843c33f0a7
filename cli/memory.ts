import { setFlagsFromString } from "node:v8";

/**
 * For a command that streams through a log. Left alone, V8 lets garbage
 * pile up to several times what is live, and saves little time by it.
 */
export function keepHeapSmall(): void {
  setFlagsFromString("--semi-space-growth-factor=1");
  setFlagsFromString("--heap-growing-percent=10");
}
