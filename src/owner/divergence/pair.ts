import { MAX_CLOCK_SKEW_MS } from "../check-revocation.ts";
import { groupBy } from "../group-by.ts";
import { type Attested, hostOf } from "./attested.ts";
import { boundByContext, pairByContext } from "./by-context.ts";
import { pairByTime } from "./by-time.ts";
import type { Call } from "./calls.ts";
import { isComparable } from "./differences.ts";
import type { Payload } from "./payload.ts";
import type { PairedBy } from "./report.ts";
import { unprefixed } from "./span.ts";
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

/** A call that is still free, in the receipts' terms. A hash or host is set only if some receipt has it. */
interface Seeker {
  call: Call;
  start: number;
  end: number;
  name: string;
  host?: string;
  input?: string;
  output?: string;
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
    takesCall: ({ call, name }) => name !== call.name || !call.inputs.some(({ whole }) => whole),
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
  const isBound = boundByContext(traces, pairs);

  const free = all.filter((attested) => !taken.has(attested));
  const inputs = new Set(free.map(({ event }) => event.inputHash));
  const outputs = new Set(free.map(({ event }) => event.outputHash));
  const hosts = new Map(
    [...new Set(all.map(({ event }) => event.service))].map((name) => [name, hostOf(name)]),
  );
  const known = new Set(hosts.values());
  const seekers = traces.calls.flatMap((call): Seeker | [] => {
    const name = taken.has(call) ? undefined : nameFor(call.name);
    if (name === undefined) return [];
    const host = hostOf(call.peer ?? "");
    const [input, output] = [hashAmong(call.inputs, inputs), hashAmong(call.outputs, outputs)];
    return {
      call,
      start: call.start,
      end: call.end,
      name,
      host: known.has(host) ? host : undefined,
      input,
      output,
    };
  });

  function run(
    { by, parts, reach, takesCall, takesReceipt }: Pass,
    wanting: Seeker[],
    offered: Attested[],
  ): void {
    const isNamed = wanting[0]?.host !== undefined;
    const [hasInput, hasOutput, hasStatus] = (["input", "output", "status"] as const).map((part) =>
      parts.includes(part),
    );
    const keyFor = (
      name: string,
      host?: string,
      input?: string,
      output?: string,
      isSuccess?: boolean,
    ): string =>
      `${hasInput && input} ${hasOutput && output} ${hasStatus && isSuccess} ${isNamed && host} ${name}`;
    const groups = new Map<string, [Seeker[], Attested[]]>();
    for (const seeker of wanting) {
      const { call, name, host, input, output } = seeker;
      if ((hasInput && !input) || (hasOutput && !output) || takesCall?.(seeker) === false) continue;
      const key = keyFor(name, host, input, output, call.status === "success");
      if (!groups.get(key)?.[0].push(seeker)) groups.set(key, [[seeker], []]);
    }
    for (const attested of groups.size > 0 ? offered : []) {
      if (takesReceipt?.(attested) === false || (!hasInput && isBound(attested))) continue;
      const { service, inputHash, outputHash, status } = attested.event;
      groups
        .get(keyFor(attested.name, hosts.get(service), inputHash, outputHash, status === "success"))?.[1]
        .push(attested);
    }
    for (const [periods, points] of groups.values()) {
      for (const [{ call }, attested] of pairByTime(periods, points, reach)) {
        pairs.push({ call, attested, by });
        taken.add(call).add(attested);
      }
    }
  }

  // A span that says more exactly which call it was chooses first. Rounds that only asked for input go last.
  const ranks = groupBy(seekers, rankOf).sort(([a], [b]) => rankOf(a).localeCompare(rankOf(b)));
  for (const isRound of [false, true]) {
    let offered = free.filter((attested) => attested.isRound === isRound);
    for (const isExact of [true, false]) {
      for (const pass of PASSES) {
        for (const rank of ranks) {
          if (offered.length === 0 || (rank[0].name === rank[0].call.name) !== isExact) continue;
          const before = pairs.length;
          run(
            pass,
            rank.filter(({ call }) => !taken.has(call)),
            offered,
          );
          if (pairs.length > before) offered = offered.filter((attested) => !taken.has(attested));
        }
      }
    }
  }
  return {
    pairs,
    calls: traces.calls.filter((call) => !taken.has(call)),
    attested: free.filter((attested) => !taken.has(attested)),
  };
}

function rankOf({ call, name, host }: Seeker): string {
  return `${name === call.name ? 0 : 1}${call.isTentative ? 1 : 0}${host === undefined ? 1 : 0}`;
}

function hashAmong(payloads: Payload[], held: Set<string>): string | undefined {
  for (const { hashes } of payloads) for (const hash of hashes) if (held.has(hash)) return hash;
  return undefined;
}

/** Gives the name that receipts have for a span's tool: the same, or the same but for a prefix on one side. */
function nameResolver(all: Attested[]): (name: string) => string | undefined {
  const names = new Set(all.map(({ name }) => name));
  const short = new Map([...names].flatMap((name) => unprefixed(name).map((rest) => [rest, name] as const)));
  return (name) =>
    names.has(name) ? name : (unprefixed(name).find((rest) => names.has(rest)) ?? short.get(name));
}
