import { expect, test, vi } from "vitest";
import { shareReads } from "../../log-server/shared-reads.ts";
import type { NodeId } from "../../src/tlog/merkle.ts";

const hashOf = ({ level, index }: NodeId) => Uint8Array.of(level, index);
const [a, b, c] = [
  { level: 0, index: 1 },
  { level: 1, index: 0 },
  { level: 1, index: 1 },
] as const;

test("readers of one moment share one read, and its failure is not the next one's", async () => {
  const read = vi.fn(async (nodes: readonly NodeId[]) => nodes.map(hashOf));
  const shared = shareReads(read);
  const asks = [[a, b], [], [c, a]];
  expect(await Promise.all(asks.map(shared))).toEqual(asks.map((nodes) => nodes.map(hashOf)));
  expect(read.mock.calls).toEqual([[[a, b, c]]]);

  read.mockRejectedValueOnce(new Error("lost"));
  await expect(shared([a])).rejects.toThrow("lost");
  expect(await shared([a])).toEqual([hashOf(a)]);
});
