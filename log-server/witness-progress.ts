import { expected } from "../src/error.ts";
import { parseCheckpoint } from "../src/tlog/checkpoint.ts";
import { parseNote, verifyCosignatures } from "../src/tlog/note.ts";
import type { Witness } from "../src/tlog/quorum.ts";
import { type AddCheckpoint, parseCosignRequest } from "../src/tlog/witness-protocol.ts";

/** The last checkpoint that a witness cosigned for this process. Both numbers are 0 if there is no valid one. */
export interface WitnessProgress {
  name: string;
  size: number;
  /** By the witness's clock. */
  time: number;
}

/** Connects the witnesses that can be asked, and remembers how far each has come. */
export function watchWitnesses(
  listed: readonly Witness[],
  connect: (witness: Witness) => AddCheckpoint | undefined,
): { witnesses: Map<Witness, AddCheckpoint>; progress(): WitnessProgress[] } {
  const witnesses = new Map<Witness, AddCheckpoint>();
  const answers = new Map<Witness, { request: string; lines: string }>();
  for (const witness of listed) {
    const addCheckpoint = connect(witness);
    if (!addCheckpoint) continue;
    witnesses.set(witness, async (request, signal) => {
      const reply = await addCheckpoint(request, signal);
      if (reply.status === 200) answers.set(witness, { request, lines: reply.body });
      return reply;
    });
  }

  // An answer is opened only when someone asks, so that appends pay nothing for this.
  function progressOf(witness: Witness): WitnessProgress {
    const answer = answers.get(witness);
    try {
      const note = answer && parseNote(parseCosignRequest(answer.request).note + answer.lines);
      const [time] = note ? verifyCosignatures(note, witness.key) : [];
      if (note && time) return { name: witness.name, size: parseCheckpoint(note.text).size, time };
    } catch (thrown) {
      expected(thrown);
    }
    return { name: witness.name, size: 0, time: 0 };
  }

  return { witnesses, progress: () => [...witnesses.keys()].map(progressOf) };
}
