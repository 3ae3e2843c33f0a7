import { type FoundLeaf, type LookupProgress, lookUp } from "../client/lookup.ts";
import { concat, fromText, readU64, u64 } from "../crypto/bytes.ts";
import type { WitnessedCheckpoint } from "../tlog/witnessed.ts";
import { inBatches, packLeaves } from "./batch.ts";
import { pipeline } from "./inspector.ts";
import type { Judge } from "./judge.ts";
import type { Shelf } from "./memory.ts";
import type { LogSource, Run, Visit } from "./visit.ts";

const CONCURRENT_LOOKUPS = 8;
export const BATCHES_AHEAD = 12;
/** A long run saves as it goes, so that it holds little and an interruption loses little. */
const SAVE_AFTER_BYTES = 4 * 1024 * 1024;

/** How far a reference has been read, and the log's time there. */
type Position = LookupProgress & { time: number };

interface Subject {
  hex: string;
  reference: Uint8Array;
  shelf: Shelf | undefined;
  position?: Position;
  /** Reached in this visit. It stands only if the log's checkpoints turn out to be of one history. */
  reached?: Position;
  /** The entries before this index have been met, if only in a bad answer. */
  met: number;
}

/** Finds the entries of the known references in one log, each time going on from where it got to. */
export class Lookups {
  readonly #subjects: Subject[] = [];
  readonly #source: LogSource;
  readonly #run: Run;
  readonly #judge: Judge;
  /** Read in this visit, and not yet concluded. */
  readonly #finished: Subject[] = [];
  #heldBytes = 0;

  constructor(source: LogSource, run: Run, judge: Judge) {
    this.#source = source;
    this.#run = run;
    this.#judge = judge;
    for (const hex of run.agents.keys()) {
      const shelf = run.memory.shelf(source.log, hex);
      const position = shelf?.state && decodePosition(shelf.state);
      this.#subjects.push({ hex, reference: fromText(hex, "hex") as Uint8Array, shelf, position, met: 0 });
    }
  }

  get hasProgress(): boolean {
    return this.#subjects.some(({ position }) => position);
  }

  /** Checks what the store holds, under today's keys. */
  recall(visit: Visit): Promise<void> | undefined {
    const { remembered } = visit.history;
    if (!remembered || !this.hasProgress) return undefined;
    const subjects = this.#subjects;
    function* stored(): Generator<{ reference: Uint8Array; batch: Uint8Array }> {
      for (const { reference, shelf } of subjects)
        for (const batch of shelf?.batches() ?? []) yield { reference, batch };
    }
    return pipeline(
      stored(),
      BATCHES_AHEAD,
      (job) => visit.inspector.inspect({ log: this.#source.log.url, ...job }),
      async (inspections) => void (await this.#judge.judge(inspections, remembered, visit)),
    );
  }

  /**
   * @param newest If it is given, a reference that has been read up to it is not asked about.
   * @param saveSoFar Called whenever much is waiting to be saved.
   */
  async read(
    visit: Visit,
    newest: WitnessedCheckpoint | undefined,
    saveSoFar: () => Promise<unknown>,
    onProgress?: (done: number, total: number) => void,
  ): Promise<void> {
    // An older one is for the lookups to confirm: it may only be a cache's.
    const isCurrent = newest && newest.size >= (visit.history.remembered?.size ?? 0);
    const behind = isCurrent
      ? this.#subjects.filter(({ position }) => position?.size !== newest.size)
      : this.#subjects;
    if (newest && behind.length < this.#subjects.length) visit.rely(newest);
    const waiting = behind.values();
    let done = 0;
    const readWaiting = async (): Promise<void> => {
      for (const subject of waiting) {
        if (visit.isDown || this.#run.signal?.aborted) return;
        await this.#readOne(subject, visit).catch((thrown) => visit.fail(thrown));
        this.#finished.push(subject);
        onProgress?.(++done, behind.length);
        if (this.#heldBytes < SAVE_AFTER_BYTES) continue;
        this.#heldBytes = 0;
        await saveSoFar();
      }
    };
    await Promise.all(behind.slice(0, CONCURRENT_LOOKUPS).map(readWaiting));
  }

  /**
   * Takes the lookups that have finished. Once their checkpoints have been compared, the
   * function that this returns concludes them, and gives the shelves that have something to save.
   */
  takeFinished(): (isOneHistory: boolean) => Shelf[] {
    const finished = this.#finished.splice(0);
    return (isOneHistory) => {
      const changed: Shelf[] = [];
      for (const subject of finished) {
        const { shelf, reached } = subject;
        subject.reached = undefined;
        if (!isOneHistory || !reached) shelf?.drop();
        else {
          subject.position = reached;
          if (shelf?.stage(encodePosition(reached))) changed.push(shelf);
        }
      }
      return changed;
    };
  }

  async #readOne(subject: Subject, visit: Visit): Promise<void> {
    const { log, api } = this.#source;
    const { reference, position, shelf, met } = subject;
    const {
      checkpoint,
      lastTime = Infinity,
      chain,
      pages,
      faults,
    } = await lookUp(api, log, reference, position);
    visit.rely(checkpoint);
    let isWhole = checkpoint.size > (position?.size ?? 0);
    let previousTime = position?.time ?? 0;

    async function* batches(): AsyncGenerator<{ leaves: FoundLeaf[]; batch: Uint8Array }> {
      for await (const page of pages)
        for (const leaves of inBatches(page)) yield { leaves, batch: packLeaves(leaves) };
    }
    try {
      await pipeline(
        batches(),
        BATCHES_AHEAD,
        ({ leaves, batch }) => {
          const unproven = leaves.filter(({ included }) => !included).map(({ index }) => index);
          // The log owed us these leaves, and gave something else.
          if (unproven.length > 0) visit.isWhole = isWhole = false;
          return visit.inspector.inspect({ log: log.url, batch, reference, unproven });
        },
        async (inspections, { leaves, batch }) => {
          for (const { index, placed } of inspections) {
            subject.met = Math.max(subject.met, index + 1);
            if (!placed) continue;
            if (placed.integratedTime < previousTime || placed.integratedTime > lastTime) {
              isWhole = false;
              const message = `the times of ${log.url} run backward at entry ${index}`;
              visit.spoil({ code: "time-decreased", severity: "found", message });
            }
            previousTime = placed.integratedTime;
          }
          const junk = await this.#judge.judge(inspections, checkpoint, visit, met);
          if (shelf) this.#heldBytes += batch.length;
          shelf?.hold(
            batch,
            leaves.filter(({ index }) => junk.has(index)),
          );
        },
      );
      if (isWhole && faults.size === 0) subject.reached = { size: checkpoint.size, chain, time: lastTime };
    } finally {
      for (const { code, message } of faults.values())
        visit.spoil({ code, severity: "found", message: `${message} (token ${subject.hex.slice(0, 8)})` });
    }
  }
}

/** `u64 size ‖ u64 time ‖ chain`. */
function encodePosition({ size, time, chain }: Position): Uint8Array {
  return concat(u64(size), u64(time), chain);
}

function decodePosition(state: Uint8Array): Position {
  return { size: readU64(state, 0), time: readU64(state, 8), chain: state.subarray(16) };
}
