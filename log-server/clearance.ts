import type { ClockGuard } from "./clock-guard.ts";
import type { Cosigning } from "./cosigning.ts";
import { tryLater } from "./refusals.ts";
import type { LogStore } from "./store/log-store.ts";
import type { WitnessedHead } from "./witnessed-head.ts";

const REFUSALS = {
  unknown: ["quorum-unavailable", "no quorum of witnesses has yet confirmed the log's store and clock"],
  ahead: ["clock-ahead", "the log's clock is over a minute ahead of its witnesses'"],
  behind: ["clock-behind", "the log's clock is over a minute behind its witnesses'"],
} as const;

interface ClearanceOptions {
  store: LogStore;
  cosigning: Cosigning;
  head: WitnessedHead;
  guard: ClockGuard;
  quorumWaitMs: number;
  now(): number;
  onProblem(problem: unknown): void;
}

/** The time for a batch. It throws unless the witnesses have confirmed both the store and the clock. */
export async function clearBatch(options: ClearanceOptions): Promise<number> {
  const { store, cosigning, head, guard, quorumWaitMs, now, onProblem } = options;
  const { standing } = cosigning;
  const verdict = (time: number): ReturnType<ClockGuard["judge"]> =>
    standing.isGood() ? guard.judge(time) : "unknown";

  standing.enter(await store.readEra());
  if (verdict(now()) !== "right") {
    // If the witnesses' clocks have leapt too, as when a machine wakes from sleep, the time is right.
    cosigning.renew();
    await head.until(() => verdict(now()) === "right", quorumWaitMs);
  }
  const time = Math.floor(now());
  const found = verdict(time);
  if (found === "right") return time;

  // The operator has heard an objection already, with details that are not for a client.
  const objection = standing.objection();
  if (objection)
    throw tryLater(objection.code, "the log has stopped, because its store is damaged or out of date");
  const [code, problem] = REFUSALS[found];
  const refused = tryLater(code, problem);
  onProblem(refused);
  throw refused;
}
