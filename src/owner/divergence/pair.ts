import { MAX_CLOCK_SKEW_MS } from "../check-revocation.ts";
import { groupBy } from "../group-by.ts";
import type { Attested } from "./attested.ts";
import { boundByContext, pairByContext } from "./by-context.ts";
import { pairByTime } from "./by-time.ts";
import type { Call } from "./calls.ts";
import { isComparable } from "./differences.ts";
import type { Payload } from "./payload.ts";
import type { PairedBy } from "./report.ts";
import { unprefixed } from "./span.ts";
import { inTerms, type Offer, type Seeker, type Terms } from "./terms.ts";
import type { Traces } from "./traces.ts";

/** A span and a receipt whose inputs differ are one call only if they are this near. */
const CLOSE_MS = 1000;

export interface Pair {
  call: Call;
  attested: Attested;
  by: PairedBy;
}

export interface Pairing {
  pairs: Pair[];
  /** What is left of each side. */
  calls: Call[];
  attested: Attested[];
}

type Part = "input" | "output" | "status";

interface Pass {
  by: PairedBy;
  /** What must agree, besides the name and the service. */
  parts: Part[];
  reach: number;
  takesCall?(seeker: Seeker): boolean;
  takesReceipt?(attested: Attested): boolean;
}

const WHOLE: Payload = { hashes: [], whole: "mcp" };
const passesOf = (parts: Part[][], pass: Omit<Pass, "parts">): Pass[] =>
  parts.map((each) => ({ ...pass, parts: each }));
const ENDINGS: Part[][] = [["output"], ["status"], []];

/** Whatever agrees most is paired first, so that an honest trace is never read as a dishonest one. */
const PASSES: Pass[] = [
  ...passesOf(
    ENDINGS.map((parts) => ["input", ...parts]),
    { by: "input-hash", reach: MAX_CLOCK_SKEW_MS },
  ),
  ...passesOf(ENDINGS, {
    by: "name-and-time",
    reach: MAX_CLOCK_SKEW_MS,
    takesCall: ({ call, isExact }) => !isExact || !call.inputs.some(({ whole }) => whole),
  }),
  ...passesOf(ENDINGS, {
    by: "name-and-time",
    reach: MAX_CLOCK_SKEW_MS,
    takesReceipt: ({ event }) => !isComparable(WHOLE, event),
  }),
  ...passesOf(ENDINGS, { by: "name-and-time", reach: CLOSE_MS }),
  // A tool goes on for as long as it likes after its caller has given up.
  {
    by: "name-and-time",
    parts: [],
    reach: Infinity,
    takesCall: ({ call }) => call.status === "no-answer" || call.status === undefined,
    takesReceipt: ({ event }) => event.outcome === "undelivered",
  },
];

/** Pairs calls with receipts, one to one. */
export function pairCalls(traces: Traces, all: Attested[]): Pairing {
  const nameFor = nameResolver(all);
  const pairs = pairByContext(traces, all, nameFor);
  const taken = new Set<Call | Attested>();
  for (const { call, attested } of pairs) taken.add(call).add(attested);
  const { seekers, offers } = inTerms(
    traces.calls.filter((call) => !taken.has(call)),
    all,
    { nameFor, taken, isBound: boundByContext(traces, pairs) },
  );

  // A span that says more exactly which call it was chooses first. Rounds that only asked for input go last.
  const ranks = groupBy(seekers, rankOf).sort(([a], [b]) => rankOf(a).localeCompare(rankOf(b)));
  for (const isRound of [false, true]) {
    const offered = offers.filter(({ attested }) => attested.isRound === isRound);
    for (const isExact of [true, false])
      for (const pass of PASSES)
        for (const rank of ranks) if (rank[0].isExact === isExact) run(pass, rank, offered, pairs);
  }
  for (const { call, isTaken } of seekers) if (isTaken) taken.add(call);
  return {
    pairs,
    calls: traces.calls.filter((call) => !taken.has(call)),
    attested: offers.filter(({ isTaken }) => !isTaken).map(({ attested }) => attested),
  };
}

/** @param seekers All with a host, or all without. */
function run(pass: Pass, seekers: Seeker[], offers: Offer[], pairs: Pair[]): void {
  const [byInput, byOutput, byStatus] = [
    pass.parts.includes("input"),
    pass.parts.includes("output"),
    pass.parts.includes("status"),
  ];
  const byHost = seekers[0]?.host !== 0;
  const keyOf = ({ name, host, input, output, isSuccess }: Terms): string =>
    [
      name,
      byHost ? host : 0,
      byInput ? input : 0,
      byOutput ? output : 0,
      byStatus && isSuccess ? 1 : 0,
    ].join();
  const wanting = seekers.filter(
    (seeker) =>
      !seeker.isTaken &&
      (!byInput || seeker.input) &&
      (!byOutput || seeker.output) &&
      pass.takesCall?.(seeker) !== false,
  );
  if (wanting.length === 0) return;
  const offered = offers.filter(
    ({ isTaken, isBound, attested }) =>
      !isTaken && (byInput || !isBound) && pass.takesReceipt?.(attested) !== false,
  );
  if (offered.length === 0) return;
  const groups = new Map<string, [Seeker[], Offer[]]>();
  for (const seeker of wanting) {
    const key = keyOf(seeker);
    if (!groups.get(key)?.[0].push(seeker)) groups.set(key, [[seeker], []]);
  }
  for (const offer of offered) groups.get(keyOf(offer))?.[1].push(offer);
  for (const [periods, points] of groups.values()) {
    for (const [seeker, offer] of pairByTime(periods, points, pass.reach)) {
      pairs.push({ call: seeker.call, attested: offer.attested, by: pass.by });
      seeker.isTaken = offer.isTaken = true;
    }
  }
}

function rankOf({ call, isExact, host }: Seeker): string {
  return `${isExact ? 0 : 1}${call.isTentative ? 1 : 0}${host ? 0 : 1}`;
}

/** Gives the name that receipts have for a span's tool: the same, or the same but for a prefix on one side. */
function nameResolver(all: Attested[]): (name: string) => string | undefined {
  const names = new Set(all.map(({ name }) => name));
  const short = new Map([...names].flatMap((name) => unprefixed(name).map((rest) => [rest, name] as const)));
  return (name) =>
    names.has(name) ? name : (unprefixed(name).find((rest) => names.has(rest)) ?? short.get(name));
}
