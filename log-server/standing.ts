import type { SelloError } from "../src/error.ts";
import { isQuorumMet, type Quorum, type Witness } from "../src/tlog/quorum.ts";

/** How long a quorum's word waits for the other witnesses, any of whom might prove the store behind. */
const GRACE_MS = 1000;

/**
 * Whether the log may extend its store. A store cannot tell that it is an old backup, or that it was
 * emptied, so the log asks its witnesses first: at start, and in each new era of the store.
 *
 * It takes a quorum to let the log go on. One witness can stop it only with proof, which is a
 * checkpoint under the log's own key that the store does not hold.
 */
export interface Standing {
  /** Notes the store's era. A new one voids all that the witnesses have said. */
  enter(era: string): void;
  isGood(): boolean;
  /** What stands in the way, if that is more than the witnesses' silence. */
  objection(): SelloError | undefined;
  /** A witness has seen no more than the store holds. */
  agreed(witness: Witness, era: string): void;
  /** A witness gave no answer, or contradicted the store without proof. */
  failed(witness: Witness, contradiction?: SelloError): void;
  /** The store is proven to be behind. This lasts as long as the process. */
  halt(reason: SelloError): void;
  /** The store failed its check, or has now passed it. */
  setDamage(damage: SelloError | undefined): void;
}

/** @param onWon Hears when a quorum has agreed. */
export function createStanding(quorum: Quorum, witnesses: number, onWon: () => void): Standing {
  let poll = newPoll(undefined);
  let halted: SelloError | undefined;
  let damage: SelloError | undefined;

  function tally(): void {
    const current = poll;
    if (current.isWon || !isQuorumMet(quorum, (witness) => current.agreeing.has(witness))) return;
    const win = (): void => {
      clearTimeout(current.grace);
      current.isWon = true;
      onWon();
    };
    if (current.heard.size === witnesses) win();
    else current.grace ??= setTimeout(win, GRACE_MS).unref();
  }

  return {
    enter(era) {
      if (era !== poll.era) poll = newPoll(era);
    },
    isGood: () => poll.isWon && !halted && !damage,
    objection: () => halted ?? damage ?? (poll.isWon ? undefined : poll.contradiction),
    agreed(witness, era) {
      if (era !== poll.era) return;
      poll.agreeing.add(witness);
      poll.heard.add(witness);
      tally();
    },
    failed(witness, contradiction) {
      poll.contradiction ??= contradiction;
      poll.heard.add(witness);
      tally();
    },
    halt(reason) {
      halted ??= reason;
    },
    setDamage(found) {
      damage = found;
    },
  };
}

interface Poll {
  era: string | undefined;
  heard: Set<Witness>;
  agreeing: Set<Witness>;
  isWon: boolean;
  contradiction?: SelloError;
  grace?: NodeJS.Timeout;
}

function newPoll(era: string | undefined): Poll {
  return { era, heard: new Set(), agreeing: new Set(), isWon: false };
}
