import { fromText } from "../crypto/bytes.ts";
import { expected } from "../error.ts";
import type { WitnessedCheckpoint } from "../tlog/witnessed.ts";
import { inBatches, packLeaves } from "./batch.ts";
import { choosePrefixes } from "./choose-prefixes.ts";
import { groupBy } from "./group-by.ts";
import type { InspectionJob } from "./inspect.ts";
import { pipeline } from "./inspector.ts";
import type { Judge } from "./judge.ts";
import { BATCHES_AHEAD } from "./lookups.ts";
import type { Shelf } from "./memory.ts";
import {
  decodeHiding,
  decodePrefixPosition,
  encodeHiding,
  encodePrefixPosition,
  type Hiding,
  kidMark,
  type PrefixPosition,
} from "./prefix-state.ts";
import { MAX_HELD_BYTES, type PrefixPage, type PrefixReading, readPrefix } from "./read-prefix.ts";
import type { ProvenUnder } from "./revocation.ts";
import type { LogSource, Run, Visit } from "./visit.ts";

const PREFIXES_AHEAD = 3;

interface Subject extends Omit<Hiding, "prefix"> {
  hex: string;
  reference: Uint8Array;
  shelf: Shelf | undefined;
  /** The entries before this index have been met, if only in a bad answer. */
  met: number;
}

/** A prefix, and the owner's references that hide under it. */
interface Cover {
  prefix: string;
  members: Map<string, Subject>;
  shelf: Shelf | undefined;
  position?: PrefixPosition;
  /** The position's kids, and those met since. */
  kids: Set<number>;
}

interface Unopened {
  job: InspectionJob;
  under: ProvenUnder;
  met: number;
}

/**
 * Finds the entries of the known references in one log, by asking for prefixes. What it asks, in what
 * order, and from where it goes on next time follow from the prefixes and the log's answers alone.
 */
export class PrivateLookups {
  readonly #covers = new Map<string, Cover>();
  /** Those that have no prefix yet. */
  readonly #exposed = new Set<Subject>();
  readonly #stored: Subject[] = [];
  readonly #finished: [Cover, PrefixReading][] = [];
  readonly #unopened: Unopened[] = [];
  #unopenedBytes = 0;
  readonly #source: LogSource;
  readonly #run: Run;
  readonly #judge: Judge;
  readonly #among: number;

  constructor(source: LogSource, run: Run, judge: Judge, among: number) {
    this.#source = source;
    this.#run = run;
    this.#judge = judge;
    this.#among = among;
    for (const hex of run.agents.keys()) {
      const shelf = run.memory.shelf(source.log, `private ${hex}`);
      const { prefix, size = 0, among = 0 } = shelf?.state ? decodeHiding(shelf.state) : {};
      const subject = { hex, reference: fromText(hex, "hex") as Uint8Array, shelf, size, among, met: 0 };
      if (prefix === undefined) this.#exposed.add(subject);
      else this.#cover(prefix, subject);
      if (size > 0) this.#stored.push(subject);
    }
  }

  /** The fewest references under any prefix. Unknown until each has been read whole. */
  get hiddenAmong(): number | undefined {
    const subjects = [...this.#covers.values()].flatMap(({ members }) => [...members.values()]);
    if (this.#exposed.size > 0 || subjects.some(({ size }) => size === 0)) return undefined;
    return subjects.reduce((least, { among }) => Math.min(least, among), Infinity);
  }

  /** Whether this key may have signed a receipt under one of the prefixes, for anyone. */
  hasMet(kid: string): boolean {
    const mark = kidMark(kid);
    return [...this.#covers.values()].some(({ kids }) => kids.has(mark));
  }

  /** @param saveSoFar Called whenever much may be waiting to be saved. */
  async read(
    visit: Visit,
    newest: WitnessedCheckpoint,
    saveSoFar: () => Promise<unknown>,
    onProgress?: (done: number, total: number) => void,
  ): Promise<void> {
    if (this.#exposed.size > 0)
      await this.#choose(visit).catch((thrown) => {
        const { code, message } = expected(thrown);
        visit.spoil({ code, severity: code === "crowd-invalid" ? "found" : "unchecked", message });
      });
    // An older one is for the lookups to confirm: it may only be a cache's.
    const isCurrent = newest.size >= (visit.history.remembered?.size ?? 0);
    // Sorted, since the order of the owner's tokens is nothing that the log should see.
    const behind = [...this.#covers.values()]
      .filter(({ position }) => !isCurrent || position?.size !== newest.size)
      .sort((a, b) => (a.prefix < b.prefix ? -1 : 1));
    if (behind.length < this.#covers.size) visit.rely(newest);
    let [done, bytes] = [0, 0];
    await pipeline(
      behind,
      PREFIXES_AHEAD,
      (cover) => this.#readOne(cover, visit),
      async (reading, cover) => {
        this.#finished.push([cover, reading]);
        onProgress?.(++done, behind.length);
        // Saving compares checkpoints, which the log sees, so it is everyone's bytes that count.
        bytes += reading.bytes;
        if (bytes < MAX_HELD_BYTES) return;
        bytes = 0;
        await saveSoFar();
      },
    );
  }

  /** As in `Lookups`. */
  takeFinished(): (isOneHistory: boolean) => Shelf[] {
    const finished = this.#finished.splice(0);
    return (isOneHistory) => {
      const changed: Shelf[] = [];
      for (const [cover, { reached, references }] of finished) {
        const { prefix, members, shelf } = cover;
        if (!isOneHistory || !reached) {
          for (const subject of members.values()) subject.shelf?.drop();
          continue;
        }
        cover.position = reached;
        if (shelf?.stage(encodePrefixPosition(reached))) changed.push(shelf);
        for (const subject of members.values()) {
          // References that come later hide nothing: the log knows that we asked before they were there.
          if (subject.size === 0) subject.among = references.size;
          subject.size = Math.max(subject.size, reached.size);
          if (subject.shelf?.stage(encodeHiding({ ...subject, prefix }))) changed.push(subject.shelf);
        }
      }
      return changed;
    };
  }

  /** Checks and decrypts the owner's entries. It comes last, or the pauses between requests would show which pages held them. */
  async open(visit: Visit): Promise<void> {
    const { remembered } = visit.history;
    const [stored, log] = [this.#stored.splice(0), this.#source.log.url];
    function* recalled(under: ProvenUnder): Generator<Unopened> {
      for (const { reference, shelf } of stored)
        for (const batch of shelf?.batches() ?? []) yield { job: { log, reference, batch }, under, met: 0 };
    }
    if (remembered) await this.#judgeAll(recalled(remembered), visit);
    await this.#openWaiting(visit);

    for (const { prefix, members } of this.#covers.values()) {
      // The whole log is as wide as a prefix gets, and asking for it tells nothing.
      for (const { hex, size, among } of prefix === "" ? [] : members.values()) {
        if (size === 0 || among >= this.#among) continue;
        const message = `token ${hex.slice(0, 8)} is hidden among ${among} references in ${log}, not ${this.#among}: the log has seen its prefix, and a wider one would not take that back`;
        visit.findings.add({ code: "crowd-too-small", severity: "unchecked", log, message });
      }
    }
  }

  /** A reference keeps its first prefix. If that narrowed as the log grew, fewer and fewer of the first crowd would be left in it. */
  async #choose(visit: Visit): Promise<void> {
    const { signal } = this.#run;
    const shelves: Shelf[] = [];
    for (const [prefix, subjects] of await choosePrefixes(
      this.#source,
      [...this.#exposed],
      this.#among,
      signal,
    )) {
      for (const subject of subjects) {
        this.#exposed.delete(subject);
        this.#cover(prefix, subject);
        if (subject.shelf?.stage(encodeHiding({ ...subject, prefix }))) shelves.push(subject.shelf);
      }
    }
    visit.save(shelves, []);
  }

  #cover(prefix: string, subject: Subject): void {
    let cover = this.#covers.get(prefix);
    if (!cover) {
      const shelf = this.#run.memory.shelf(this.#source.log, `prefix ${prefix}`);
      const position = shelf?.state && decodePrefixPosition(shelf.state);
      cover = { prefix, members: new Map(), shelf, position, kids: new Set(position?.kids) };
      this.#covers.set(prefix, cover);
    }
    cover.members.set(subject.hex, subject);
    // The prefix was read while this reference was not being kept, so it must be read again.
    if (subject.size < (cover.position?.size ?? 0)) cover.position = undefined;
  }

  async #readOne(cover: Cover, visit: Visit): Promise<PrefixReading> {
    const reading: PrefixReading = { references: new Set(), kids: cover.kids, bytes: 0, isTooLarge: false };
    if (visit.isDown || this.#run.signal?.aborted) return reading;
    try {
      for await (const page of readPrefix(this.#source, visit, cover.prefix, cover.position, reading)) {
        if (reading.isTooLarge) this.#stopSaving(cover);
        this.#keepOwn(cover, page);
        if (this.#unopenedBytes > MAX_HELD_BYTES) await this.#openWaiting(visit);
        if (this.#run.signal?.aborted) break;
      }
    } catch (thrown) {
      visit.fail(thrown);
    }
    return reading;
  }

  #keepOwn({ members }: Cover, { checkpoint, leaves }: PrefixPage): void {
    const own = leaves.filter(({ hex, index }) => index >= (members.get(hex)?.size ?? Infinity));
    for (const group of groupBy(own, ({ hex }) => hex)) {
      const subject = members.get(group[0].hex) as Subject;
      const { reference, shelf, met } = subject;
      for (const part of inBatches(group)) {
        const batch = packLeaves(part);
        const unproven = part.filter(({ included }) => !included).map(({ index }) => index);
        const job = { log: this.#source.log.url, batch, reference, unproven };
        this.#unopened.push({ job, under: checkpoint, met });
        this.#unopenedBytes += batch.length;
        // None counts as junk, or a log could flood one reference and see whether we still resume.
        shelf?.hold(batch, []);
      }
      for (const { index } of group) subject.met = Math.max(subject.met, index + 1);
    }
  }

  #stopSaving(cover: Cover): void {
    for (const { shelf } of [cover, ...cover.members.values()]) shelf?.seal();
  }

  #openWaiting(visit: Visit): Promise<void> {
    this.#unopenedBytes = 0;
    return this.#judgeAll(this.#unopened.splice(0), visit);
  }

  #judgeAll(batches: Iterable<Unopened>, visit: Visit): Promise<void> {
    return pipeline(
      batches,
      BATCHES_AHEAD,
      ({ job }) => visit.inspector.inspect(job),
      async (inspections, { under, met }) => void (await this.#judge.judge(inspections, under, visit, met)),
    );
  }
}
