import type { AgentEvent, EventFlag } from "../../src/owner/report.ts";
import { OUTCOMES, type Outcome } from "../../src/receipt/own-fields.ts";
import type { Tone } from "./icon.tsx";

/** Something about an event that its status does not say. */
interface Note {
  label: string;
  tone: Tone;
  meaning: string;
}

const OUTCOME_MEANINGS: Record<Outcome, string> = {
  interrupted: "The service stopped after recording the call. The action may or may not have happened.",
  undelivered: "The action ran, but the caller had cancelled or hung up.",
  unhashable: "The action ran, but its result has no JSON form, so the output hash is zero.",
};

const FLAG_NOTES: Record<EventFlag, Note> = {
  "unknown-token": {
    label: "unknown token",
    tone: "bad",
    meaning: "It is encrypted to your key, but its token is none of those that you gave.",
  },
  replayed: {
    label: "replayed",
    tone: "caution",
    meaning: "A log holds more receipts of this event than the service claims calls.",
  },
  "clock-ahead": {
    label: "clock ahead",
    tone: "caution",
    meaning: "The service dates it over 5 minutes after a log took it, so one of their clocks is wrong.",
  },
  "logged-late": {
    label: "logged late",
    tone: "caution",
    meaning: "No log took it until over 10 minutes after its date. It waited in an outbox, or is backdated.",
  },
  "same-second": {
    label: "same second",
    tone: "note",
    meaning: "The same key and token made another event in this second.",
  },
};

export function notesOf(event: Partial<Pick<AgentEvent, "outcome" | "count" | "flags">>): Note[] {
  const { outcome, count = 1, flags = [] } = event;
  const notes: Note[] = [];
  if (outcome) notes.push({ label: OUTCOMES[outcome], tone: "caution", meaning: OUTCOME_MEANINGS[outcome] });
  if (count > 1) {
    const meaning =
      "The service claims that many separate calls in this second, with the same input and output.";
    notes.push({ label: `${count} calls`, tone: "note", meaning });
  }
  return notes.concat(flags.map((flag) => FLAG_NOTES[flag]));
}
