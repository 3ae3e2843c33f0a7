import { existsSync } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { syncFolder } from "../../io/files.ts";
import { claimOutbox, outboxPath } from "./folder.ts";
import { JOURNAL_STEP_BYTES, type Journal, openJournal } from "./journal.ts";
import { NOBODY, type Presence, randomName } from "./presence.ts";
import { doneRecord, putRecord, recordBytes, type Stored } from "./record.ts";

const SEGMENT_BYTES = 2 * 1024 * 1024;

/** A journal that this notary owns. A call finishes in the one where it began, so each stands alone. */
export interface Segment {
  name: string;
  journal: Journal;
  /** What is not done, from the moment that its write is asked for. */
  entries: Set<Entry>;
  nextId: number;
  /** It was adopted with envelopes for a log that this notary's policy lacks. */
  hasForeign?: boolean;
}

export interface Entry extends Stored {
  segment: Segment;
  /** Told the leaf's index, or nothing if the log refused it. */
  onSettled?: (index?: number) => void;
}

/** The journals of one notary: the one that takes new calls, and older ones until they are empty. */
interface Segments {
  readonly all: Set<Segment>;
  /** Stores the envelopes in one record, with room reserved for later ones. */
  put(envelopes: readonly Omit<Stored, "id">[], reserve: number): Promise<Entry[]>;
  /** Forgets entries. If the record of that is lost, they are sent again, which does no harm. */
  done(entries: Iterable<Entry>): void;
  /** Moves the last few entries out of old journals, so that one dead log cannot keep them all on disk. */
  compact(): Promise<void>;
  close(): Promise<void>;
}

export function createSegments(
  folder: string,
  presence: Presence,
  onError: (thrown: unknown) => void,
): Segments {
  const all = new Set<Segment>();
  const retiring = new Set<Promise<void>>();
  let current: Segment | undefined;
  let creating: Promise<void> | undefined;

  async function create(): Promise<void> {
    await claimOutbox(folder);
    await presence.announce();
    const name = randomName();
    const journal = openJournal(outboxPath(folder, { owner: presence.id, name, kind: "journal" }));
    const segment = { name, journal, entries: new Set<Entry>(), nextId: 0 };
    all.add(segment);
    try {
      await syncFolder(folder);
      current = segment;
    } finally {
      retireIfEmpty(segment);
    }
  }

  function retireIfEmpty(segment: Segment): void {
    if (segment !== current && segment.entries.size === 0) retire(segment);
  }

  function retire(segment: Segment): void {
    if (!all.delete(segment)) return;
    const { journal, name, entries, hasForeign } = segment;
    const left = outboxPath(folder, { owner: NOBODY, name, kind: "journal" });
    const retired = journal
      .close()
      .catch(onError)
      .then(() =>
        hasForeign || entries.size > 0 ? rename(journal.path, left) : rm(journal.path, { force: true }),
      )
      .catch(onError)
      .finally(() => retiring.delete(retired));
    retiring.add(retired);
  }

  function setAside(segment: Segment): void {
    if (segment === current) current = undefined;
    retireIfEmpty(segment);
  }

  async function put(envelopes: readonly Omit<Stored, "id">[], reserve: number): Promise<Entry[]> {
    // A journal that someone has deleted still takes writes, and would lose them in a crash.
    if (current && (current.journal.used() > SEGMENT_BYTES || !existsSync(current.journal.path)))
      setAside(current);
    while (!current) {
      creating ??= create().finally(() => {
        creating = undefined;
      });
      await creating;
    }
    const segment = current;
    const entries = envelopes.map((envelope) => ({ ...envelope, id: segment.nextId++, segment }));
    for (const entry of entries) segment.entries.add(entry);
    try {
      await segment.journal.append(putRecord(entries), reserve);
      return entries;
    } catch (failure) {
      for (const entry of entries) segment.entries.delete(entry);
      // On a full disk, only the removal of this journal may make room again.
      setAside(segment);
      throw failure;
    }
  }

  function done(entries: Iterable<Entry>): void {
    const bySegment = new Map<Segment, Entry[]>();
    for (const entry of entries) {
      entry.segment.entries.delete(entry);
      if (!bySegment.get(entry.segment)?.push(entry)) bySegment.set(entry.segment, [entry]);
    }
    for (const [segment, finished] of bySegment) {
      if (all.has(segment)) segment.journal.append(doneRecord(finished)).catch(onError);
      retireIfEmpty(segment);
    }
  }

  async function move(segment: Segment): Promise<void> {
    const moving = [...segment.entries];
    // A crash here leaves two copies of each, and equal envelopes are one entry of a log.
    const copies = await put(moving, 0);
    const unneeded: Entry[] = [];
    for (const [i, entry] of moving.entries()) {
      const copy = copies[i] as Entry;
      if (!segment.entries.delete(entry)) unneeded.push(copy);
      else {
        copy.segment.entries.delete(copy);
        copy.segment.entries.add(Object.assign(entry, { id: copy.id, segment: copy.segment }));
      }
    }
    done(unneeded);
  }

  return {
    all,
    put,
    done,
    async compact() {
      for (const segment of [...all]) {
        if (segment === current || (creating && segment.nextId === 0)) continue;
        const entries = [...segment.entries];
        const live = entries.reduce((bytes, entry) => bytes + recordBytes(entry), 0);
        const isSparse = 4 * live < Math.max(segment.journal.used(), JOURNAL_STEP_BYTES);
        if (live > 0 && isSparse && !entries.some(({ running }) => running)) await move(segment);
        retireIfEmpty(segment);
      }
    },
    async close() {
      current = undefined;
      for (const segment of all) retire(segment);
      await Promise.all(retiring);
    },
  };
}
