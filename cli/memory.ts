import { setFlagsFromString } from "node:v8";

/**
 * For a command that streams through a log. V8 would let the space for short-lived objects
 * grow by over 100 MB, on Node 24, which here saves no time.
 */
export function keepHeapSmall(): void {
  setFlagsFromString("--semi-space-growth-factor=1");
}
