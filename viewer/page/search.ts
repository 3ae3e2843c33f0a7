import { fold, printable } from "../../src/display.ts";
import { notesOf } from "../parts/notes.ts";
import type { Row } from "../wire.ts";

/** In Unix milliseconds. `since` is inclusive, and `until` exclusive. */
export interface Period {
  since?: number;
  until?: number;
}

/** A row must pass every part that is given and not empty. */
export interface Search extends Period {
  /** Words, each of which must be somewhere in the action, the service or the agent. */
  text?: string;
  service?: string;
  agent?: string;
  status?: string;
  /** The label of a note. */
  note?: string;
}

export function matching(rows: Row[], search: Search): Row[] {
  const { since = -Infinity, until = Infinity, text = "", service, agent, status, note } = search;
  const words = fold(text).split(/\s+/).filter(Boolean).map(finder);
  return rows.filter((row) => {
    // As on the command line, a service cannot move an event out of a period by misdating it.
    const { time, logged = time } = row;
    return (
      Math.max(time, logged) >= since &&
      Math.min(time, logged) < until &&
      (!service || row.service === service) &&
      (!agent || row.agent === agent) &&
      (!status || row.status === status) &&
      (!note || notesOf(row).some(({ label }) => label === note)) &&
      words.every((isIn) => isIn(row.actionType) || isIn(row.service) || isIn(row.agent ?? ""))
    );
  });
}

/** The values that the menus offer. */
export function choicesIn(rows: Row[]): Record<"service" | "agent" | "note", string[]> {
  const [service, agent, note] = [new Set<string>(), new Set<string>(), new Set<string>()];
  for (const row of rows) {
    service.add(row.service);
    if (row.agent) agent.add(row.agent);
    if (!row.outcome && !row.flags) continue;
    for (const { label } of notesOf({ outcome: row.outcome, flags: row.flags })) note.add(label);
  }
  return { service: [...service].sort(), agent: [...agent].sort(), note: [...note].sort() };
}

/** Looks in text as it is shown. Most rows repeat a few texts, so each is searched only once. */
function finder(word: string): (text: string) => boolean {
  const known = new Map<string, boolean>();
  return (text) => {
    if (!known.has(text)) known.set(text, fold(printable(text)).includes(word));
    return known.get(text) as boolean;
  };
}
