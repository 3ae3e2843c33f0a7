import { type PeerRun, runPeer } from "./peer.ts";
import type { ReceiptsRun } from "./receipts-run.ts";
import type { Row } from "./row.ts";
import { runScript } from "./script.ts";
import { medianAcross } from "./statistics.ts";

export interface Series {
  n: number;
  runs: number;
  ours: ReceiptsRun;
  peer?: PeerRun;
}

/** The median across runs. The peer's runs alternate with ours, so that a drift in the machine's speed falls on both. */
function alternate<Ours>(
  runs: number,
  n: number,
  peerCommand: string | undefined,
  run: () => Ours,
): { ours: Ours; peer?: PeerRun } {
  return medianAcross(
    Array.from({ length: runs }, () => ({
      ours: run(),
      ...(peerCommand && { peer: runPeer(peerCommand, n) }),
    })),
  );
}

export function measureSeries(n: number, runs: number, peerCommand?: string): Series {
  return {
    n,
    runs,
    ...alternate(runs, n, peerCommand, () => runScript<ReceiptsRun>("receipts-run", String(n))),
  };
}

export function receiptRows({ ours, peer }: Series): Row[] {
  const row = (name: string, value: number, theirs?: number, ratio?: number): Row => ({
    name,
    value,
    unit: "ms",
    baseline: theirs === undefined ? undefined : { name: "reference", value: theirs },
    target: ratio === undefined ? undefined : { ratio },
  });
  const [create, verify] = [peer?.create, peer?.verifyOne];
  return [
    row("Create a receipt, p50", ours.create.p50Ms, create?.p50Ms, 6),
    row(
      "… plus its share of the log, three auditors and the proof",
      ours.create.p50Ms + ours.publish.perReceiptMs,
      create?.p50Ms,
    ),
    row("… with a new token each call", ours.createWithNewToken.p50Ms, create?.p50Ms, 2),
    row("… p99", ours.create.p99Ms, create?.p99Ms, 4),
    row("… libsodium alone", ours.floor.createMs, create?.p50Ms),
    row("Verify one receipt, p50", ours.verifyOne.p50Ms, verify?.p50Ms, 3),
    row(
      "… as a whole `reconstruct`, with the lookup and its completeness proof",
      ours.reconstructOne.p50Ms,
      verify?.p50Ms,
    ),
    row("… from nothing, with the policy and the checkpoint", ours.reconstructCold.p50Ms, verify?.p50Ms),
    row("… p99", ours.verifyOne.p99Ms, verify?.p99Ms, 4),
    row("… libsodium alone", ours.floor.verifyMs, verify?.p50Ms),
    row("Verify in bulk, each", ours.verifyBatch.perReceiptMs, peer?.verifyBatch.perReceiptMs, 6),
  ];
}

/** Bulk verification by an open owner, which keeps its workers between trails of N receipts. */
export function warmBulkRow({ n, runs }: Series, peerCommand?: string): Row {
  const { ours, peer } = alternate(runs, n, peerCommand, () =>
    runScript<number>("receipts-run", String(n), "warm"),
  );
  return {
    name: "… by an open owner, on worker threads that have warmed up",
    value: ours,
    unit: "ms",
    baseline: peer && { name: "reference", value: peer.verifyBatch.perReceiptMs },
    target: { ratio: 6 },
  };
}
