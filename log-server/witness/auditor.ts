import { setImmediate } from "node:timers/promises";
import { provenRootAt, verifiedLeaves } from "../../src/client/leaf-stream.ts";
import type { TileSource } from "../../src/client/log-api.ts";
import { equalBytes } from "../../src/crypto/bytes.ts";
import { expected, SelloError } from "../../src/error.ts";
import { frontierRoot } from "../../src/tlog/frontier.ts";
import type { TreeHead } from "../../src/tlog/merkle.ts";
import { Replay } from "../../src/tlog/replay.ts";
import type { WitnessStore } from "./store.ts";

/** How long a request waits for the replay, which then goes on without it. */
const PATIENCE_MS = 2000;
/** A snapshot is megabytes, so it is rare. A crash costs at most this many leaves read again. */
const SNAPSHOT_LEAVES = 50_000;

export interface Auditor {
  /**
   * Resolves once every leaf under the head has been replayed and found good. A `LeafFault` is
   * the log's doing; any other `SelloError` means only that the answer is not known yet.
   */
  check(head: TreeHead): Promise<void>;
  close(): Promise<void>;
}

/** Follows one log. Its replay lives in memory, and now and then in the store under `key`. */
export function createAuditor(
  source: TileSource,
  store: WitnessStore,
  key: string,
  now: () => number,
): Auditor {
  let replay: Replay | undefined;
  let savedSize = 0;
  let saving: Promise<unknown> | undefined;
  let running: Promise<unknown> | undefined;
  let isClosed = false;

  async function load(): Promise<Replay> {
    const snapshot = await store.get(key);
    const loaded = (snapshot && Replay.restore(snapshot)) ?? new Replay();
    savedSize = loaded.size;
    return loaded;
  }

  function save(current: Replay): void {
    savedSize = current.size;
    // No cosignature rests on a snapshot: if this write fails, a restart only reads more.
    saving = store.put(key, current.snapshot()).catch(() => {});
  }

  async function replayTo(head: TreeHead, current: Replay): Promise<void> {
    // Going back would let anyone who resends an old checkpoint undo the work.
    if (head.size < current.size)
      throw new SelloError(
        "checkpoint-superseded",
        `${current.size} leaves are replayed; send a newer checkpoint`,
      );
    for await (const { leaves } of verifiedLeaves(source, head, current.frontier)) {
      const time = now();
      for (const leaf of leaves) current.add(leaf, time);
      if (current.size - savedSize >= SNAPSHOT_LEAVES) save(current);
      if (current.size === head.size) continue;
      await setImmediate();
      if (isClosed) throw catchingUp(head);
    }
    current.checkEnd();
  }

  async function advance(head: TreeHead): Promise<void> {
    replay ??= await load();
    try {
      await replayTo(head, replay);
    } catch (thrown) {
      if (expected(thrown).code !== "tiles-inconsistent") throw thrown;
      if (equalBytes(await provenRootAt(source, head, replay.size), frontierRoot(replay.frontier)))
        throw thrown;
      // The replay followed a checkpoint that was never cosigned, and that the log has abandoned.
      replay = new Replay();
      savedSize = 0;
      await replayTo(head, replay);
    }
  }

  function catchingUp(head: TreeHead): SelloError {
    return new SelloError(
      "auditor-behind",
      `replayed ${replay?.size ?? 0} of ${head.size} leaves; ask again`,
    );
  }

  return {
    async check(head) {
      let timer: NodeJS.Timeout | undefined;
      const impatience = new Promise<never>((_, reject) => {
        timer = setTimeout(() => reject(catchingUp(head)), PATIENCE_MS);
      });
      try {
        while (running) await Promise.race([running, impatience]);
        if (isClosed) throw catchingUp(head);
        const run = advance(head);
        // A failure that comes after its request has left is met again by the next request.
        running = Promise.allSettled([run]).then(() => {
          running = undefined;
        });
        await Promise.race([run, impatience]);
      } finally {
        clearTimeout(timer);
      }
    },
    async close() {
      isClosed = true;
      await running;
      if (replay && replay.size !== savedSize) save(replay);
      await saving;
    },
  };
}
