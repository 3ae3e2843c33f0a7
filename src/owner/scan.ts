import { type LeafRun, verifiedLeaves } from "../client/leaf-stream.ts";
import { expected } from "../error.ts";
import { describeKid } from "../identity/registry.ts";
import type { WitnessedCheckpoint } from "../tlog/witnessed.ts";
import { inBatches, type PlacedLeaf, packLeaves, unpackLeaves } from "./batch.ts";
import type { Inspection } from "./inspect.ts";
import { pipeline } from "./inspector.ts";
import type { Judge } from "./judge.ts";
import { BATCHES_AHEAD } from "./lookups.ts";
import type { Shelf } from "./memory.ts";
import type { ProvenUnder } from "./revocation.ts";
import { FURTHER_KIDS, ScanState } from "./scan-state.ts";
import { Sieve, type Sifted } from "./sieve.ts";
import type { LogSource, Run, Visit } from "./visit.ts";

/** The state is megabytes, which is too much to write at every poll of a live view. */
const SAVE_EVERY_MS = 30_000;
const MAX_KIDS_NAMED = 5;

/** Reads one log whole, each time going on from where it got to, and holds it to its rules on the way. */
export class Scan {
  /** The leaves that are the owner's. */
  readonly found = new Set<number>();
  /** The leaves in the store, which a scan that begins again need not add. */
  readonly #shelved = new Set<number>();
  readonly #source: LogSource;
  readonly #run: Run;
  readonly #judge: Judge;
  readonly #shelf: Shelf | undefined;
  readonly #state: ScanState;
  readonly #sieve: Sieve;
  /** The leaves before this have been sifted. It passes the replay only in a log that broke its rules. */
  #sifted: number;
  #saved: { size: number; at: number };

  constructor(source: LogSource, run: Run, judge: Judge) {
    this.#source = source;
    this.#run = run;
    this.#judge = judge;
    this.#shelf = run.memory.shelf(source.log, "scan");
    this.#state = new ScanState(run, this.#shelf?.state);
    this.#sieve = new Sieve(source.log.url, run.registry);
    this.#sifted = this.#state.replay.size;
    this.#saved = { size: this.#sifted, at: -Infinity };
  }

  /** How many receipts the log holds, of anyone's. */
  get receipts(): number {
    return this.#state.replay.receipts;
  }

  /** Checks what the store holds, under today's keys. */
  async recall(visit: Visit): Promise<void> {
    const { remembered } = visit.history;
    if (!remembered || !this.#shelf) return;
    await pipeline(
      this.#shelf.batches(),
      BATCHES_AHEAD,
      (batch) => visit.inspector.inspect({ log: this.#source.log.url, batch }),
      async (inspections, batch) => {
        const leaves = unpackLeaves(batch);
        for (const { index } of leaves) this.#shelved.add(index);
        await this.#enter(this.#sieve.recognise(leaves, inspections), remembered, visit);
      },
    );
  }

  /** @param newest It must be known to be of the remembered history. Returns the shelf if it has something to save. */
  async read(
    visit: Visit,
    newest: WitnessedCheckpoint,
    onProgress?: (done: number, total: number) => void,
  ): Promise<Shelf[]> {
    const { replay } = this.#state;
    let isLawful = true;
    const uphold = (rule: () => void): void => {
      try {
        if (isLawful) rule();
      } catch (thrown) {
        // The reading goes on, or one bad leaf would hide all that follow it.
        isLawful = false;
        const { code, message } = expected(thrown);
        const severity = code === "time-ahead" ? "unchecked" : "found";
        visit.spoil({ code, severity, message: `in ${this.#source.log.url}, ${message}` });
      }
    };

    let sifting: Promise<void> | undefined;
    try {
      for await (const run of verifiedLeaves(this.#source.api, newest, replay.frontier)) {
        const now = this.#run.now();
        uphold(() => {
          for (const leaf of run.leaves) replay.add(leaf, now);
        });
        await sifting;
        // It goes on in the workers while this thread hashes the next run.
        sifting = this.#sift(run, newest, visit);
        sifting.catch(() => {});
        onProgress?.(run.frontier.size, newest.size);
        if (this.#run.signal?.aborted) break;
      }
      if (replay.size === newest.size) uphold(() => replay.checkEnd());
    } catch (thrown) {
      visit.fail(thrown);
    }
    await sifting;

    const now = performance.now();
    if (!isLawful || replay.size === this.#saved.size || now - this.#saved.at < SAVE_EVERY_MS) return [];
    this.#saved = { size: replay.size, at: now };
    return this.#shelf?.stage(this.#state.encode()) ? [this.#shelf] : [];
  }

  /** The entries that could not even be tried: a receipt is sealed to its service's name, which only the registry has. */
  unknownKids(): { entries: number; names: string } {
    const kids = this.#state.unknownKids().sort((a, b) => b.entries - a.entries);
    const named = kids.filter(({ kid }) => kid !== FURTHER_KIDS).slice(0, MAX_KIDS_NAMED);
    return {
      entries: kids.reduce((sum, { entries }) => sum + entries, 0),
      names:
        named.map(({ kid }) => describeKid(kid)).join(", ") +
        (kids.length > named.length ? " and others" : ""),
    };
  }

  async #sift({ start, leaves }: LeafRun, under: ProvenUnder, visit: Visit): Promise<void> {
    const unseen: PlacedLeaf[] = [];
    for (let i = Math.max(0, this.#sifted - start); i < leaves.length; i++)
      unseen.push({ index: start + i, leaf: leaves[i]?.bytes as Uint8Array });
    this.#sifted = Math.max(this.#sifted, start + leaves.length);
    const meet = ({ placed }: Inspection): void => placed && this.#state.meet(placed.kid);
    const own = await this.#sieve.sift(unseen, visit.inspector, meet);
    const junk = await this.#enter(own, under, visit);
    for (const batch of inBatches(own.filter(({ index }) => !this.#shelved.has(index))))
      this.#shelf?.hold(
        packLeaves(batch),
        batch.filter(({ index }) => junk.has(index)),
      );
  }

  async #enter(own: readonly Sifted[], under: ProvenUnder, visit: Visit): Promise<Set<number>> {
    const fresh = own.filter(({ index }) => !this.found.has(index)).map(({ inspection }) => inspection);
    for (const { index } of fresh) this.found.add(index);
    // The lookups count what is under a known reference.
    const isKnown = ({ reference = "" }: Inspection): boolean => this.#run.agents.has(reference);
    return new Set([
      ...(await this.#judge.judge(fresh.filter(isKnown), under, visit, Infinity)),
      ...(await this.#judge.judge(
        fresh.filter((each) => !isKnown(each)),
        under,
        visit,
      )),
    ]);
  }
}
