import { MAX_CLOCK_SKEW_MS } from "../check-revocation.ts";
import type { Attested } from "./attested.ts";
import { boundByContext, pairByContext } from "./by-context.ts";
import { pairByTime } from "./by-time.ts";
import type { Call } from "./calls.ts";
import { isComparable } from "./differences.ts";
import type { Payload } from "./payload.ts";
import type { PairedBy } from "./report.ts";
import { unprefixed } from "./span.ts";
import { inTerms, numberOutputs, type Offer, type Seeker, type Terms, unrivalled } from "./terms.ts";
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
  /** Those of all the receipts. */
  names: Set<string>;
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
  const names = new Set(all.map(({ name }) => name));
  const nameFor = nameResolver(names);
  const byContext = pairByContext(traces, all, nameFor);
  const pairs = [...byContext.values()];
  for (const { attested } of pairs) attested.isNamed = true;
  const { seekers, offers } = inTerms(
    traces.calls.filter((call) => !byContext.has(call)),
    all,
    { nameFor, isBound: boundByContext(traces, pairs) },
  );

  // A span that says more exactly which call it was chooses first. Rounds that only asked for input go last.
  const ranks = [0, 1, 2, 3, 4, 5, 6, 7].map((rank) => seekers.filter((seeker) => rankOf(seeker) === rank));
  const offeredIn = (isRound: boolean): Offer[] =>
    offers.filter((offer) => !offer.isTaken && offer.attested.isRound === isRound);
  // Most calls are told apart by their input alone, and need no table of outputs.
  const plain: Pass = {
    by: "input-hash",
    parts: ["input"],
    reach: MAX_CLOCK_SKEW_MS,
    takesCall: unrivalled(seekers, offers),
  };
  const finals = offeredIn(false);
  for (const rank of ranks.slice(0, 2)) run(plain, rank, finals, pairs);
  numberOutputs(
    seekers.filter(({ isTaken }) => !isTaken),
    offers.filter(({ isTaken }) => !isTaken),
  );
  for (const isRound of [false, true]) {
    const offered = offeredIn(isRound);
    for (const named of offered.length > 0 ? [ranks.slice(0, 4), ranks.slice(4)] : [])
      for (const pass of PASSES) for (const rank of named) run(pass, rank, offered, pairs);
  }
  return {
    pairs,
    names,
    calls: seekers.filter(({ isTaken }) => !isTaken).map(({ call }) => call),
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
  const order = (a: Terms, b: Terms): number =>
    (byInput ? a.input - b.input : 0) ||
    (byOutput ? a.output - b.output : 0) ||
    a.name - b.name ||
    (byHost ? a.host - b.host : 0) ||
    (byStatus ? Number(a.isSuccess) - Number(b.isSuccess) : 0);
  const wanting = seekers.filter(
    (seeker) =>
      !seeker.isTaken &&
      seeker.name &&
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
  // Terms are numbered as they come, so both are nearly in order already, and no table of keys is needed.
  wanting.sort(order);
  offered.sort(order);
  const skip = (list: Terms[], from: number, like: Terms, below: number): number => {
    let at = from;
    while (at < list.length && order(list[at] as Terms, like) < below) at++;
    return at;
  };
  for (let [first, from] = [0, 0]; first < wanting.length; ) {
    const like = wanting[first] as Seeker;
    from = skip(offered, from, like, 0);
    const [last, to] = [skip(wanting, first, like, 1), skip(offered, from, like, 1)];
    for (const [seeker, offer] of pairByTime(
      wanting.slice(first, last),
      offered.slice(from, to),
      pass.reach,
    )) {
      pairs.push({ call: seeker.call, attested: offer.attested, by: pass.by });
      seeker.isTaken = offer.isTaken = true;
    }
    first = last;
    from = to;
  }
}

function rankOf({ call, isExact, host }: Seeker): number {
  return (isExact ? 0 : 4) + (call.isTentative ? 2 : 0) + (host ? 0 : 1);
}

/** Gives the name that receipts have for a span's tool: the same, or the same but for a prefix on one side. */
function nameResolver(names: Set<string>): (name: string) => string | undefined {
  const short = new Map([...names].flatMap((name) => unprefixed(name).map((rest) => [rest, name] as const)));
  return (name) =>
    names.has(name) ? name : (unprefixed(name).find((rest) => names.has(rest)) ?? short.get(name));
}
