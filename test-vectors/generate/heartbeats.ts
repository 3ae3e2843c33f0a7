import { Tagged } from "cborg";
import { CLAIMS, hex, NOON, owner, SERVICE, serviceKey, zeros } from "./cast.ts";
import { bodyWith, envelopeOf, INPUT_HASH } from "./envelope.ts";
import { type Case, refused, type Suite } from "./suite.ts";

const FROM = NOON / 1000;
const SCHEDULE = { interval: 60, from: FROM, until: FROM + 3600 };
const ASKED = { anchors: [SERVICE], interval: 60 };

function claims(asked: object, times: object = {}): object {
  return {
    claims: { ...CLAIMS, iat: FROM, exp: FROM + 3600, ...times, sello_heartbeats: { ...ASKED, ...asked } },
  };
}
function kept(name: string, input: object, differences: object = {}): Case {
  return { name, input, expected: { anchors: [SERVICE], ...SCHEDULE, ...differences } };
}
const bad = (name: string, input: object): Case => refused("token-heartbeats-invalid", name, input);

const terms: Suite = {
  name: "heartbeat-claims",
  operation:
    "An extension. Read the anchors and their schedule from a token's `claims`. Times are Unix seconds.",
  cases: [
    kept("a heartbeat a minute for an hour", claims({})),
    kept("they begin at the later of iat and nbf", claims({}, { nbf: FROM + 60 }), { from: FROM + 60 }),
    kept("fractions of a second are cut", claims({}, { iat: FROM + 0.5, exp: FROM + 3600.5 })),
    kept("a repeated anchor and an unknown member", claims({ anchors: [SERVICE, SERVICE], until: 1 })),
    kept("10,000 heartbeats", claims({}, { exp: FROM + 600_000 }), { until: FROM + 600_000 }),
    bad("10,001 heartbeats", claims({}, { exp: FROM + 600_001 })),
    bad("over 90 days", claims({ interval: 86_400 }, { exp: FROM + 90 * 86_400 + 1 })),
    bad("no exp", claims({}, { exp: undefined })),
    bad("neither iat nor nbf", claims({}, { iat: undefined })),
    bad("times in milliseconds", claims({}, { iat: NOON, exp: NOON + 3600 })),
    bad("no anchors", claims({ anchors: [] })),
    bad("nine anchors", claims({ anchors: [..."abcdefghi"] })),
    bad("an anchor that is not in a list", claims({ anchors: SERVICE })),
    bad("an interval of 0", claims({ interval: 0 })),
    bad("an interval with a fraction", claims({ interval: 1.5 })),
    bad("an interval in text", claims({ interval: "60" })),
    bad("an interval over a day", claims({ interval: 86_401 })),
  ],
};

const fieldsOf = (said: unknown, service = SERVICE): object => ({
  "service-defined-fields": { [service]: { "sello.heartbeat": said } },
});

async function receipt(name: string, changes: object, heartbeat: object | null = null): Promise<Case> {
  const body = bodyWith({
    timestamp: new Tagged(0, "2026-06-01T12:01:00Z"),
    "action-type": "sello.heartbeat",
    "action-input-hash": zeros(32),
    "action-output-hash": zeros(32),
    ...fieldsOf(SCHEDULE),
    ...changes,
  });
  return { name, input: { envelope: hex(await envelopeOf({ body })) }, expected: { heartbeat } };
}

const receipts: Suite = {
  name: "heartbeat-receipts",
  operation:
    "An extension. Open `envelope`, which is a valid receipt. Give what it says if it is a heartbeat, in Unix seconds, and null if it is an ordinary event.",
  common: { ownerPrivateKey: hex(owner.privateKey), service: SERVICE, publicKey: hex(serviceKey.publicKey) },
  cases: [
    await receipt("a first heartbeat", {}, SCHEDULE),
    await receipt("a later one", fieldsOf({ ...SCHEDULE, previous: FROM }), { ...SCHEDULE, previous: FROM }),
    await receipt("a call with its name", { "service-defined-fields": undefined }),
    await receipt("another action type", { "action-type": "mcp.tools/call.sello.heartbeat" }),
    await receipt("an input", { "action-input-hash": INPUT_HASH }),
    await receipt("an output", { "action-output-hash": INPUT_HASH }),
    await receipt("a denial", { "result-status": "denied" }),
    await receipt("the field under another service", fieldsOf(SCHEDULE, "other.example")),
    await receipt("a schedule out of bounds", fieldsOf({ ...SCHEDULE, interval: 0 })),
    await receipt("a field that is no map", fieldsOf("yes")),
  ],
};

/** All in minutes from the token's beginning. */
type Beat = [dated: number, previous?: number, logged?: number];
type Stretch = [code: string, from: number, until: number, open?: boolean];

const ms = (minute: number): number => NOON + minute * 60_000;
const steady = (from: number, to: number, logged?: number): Beat[] =>
  Array.from({ length: to - from + 1 }, (_, i) => [
    from + i,
    from + i > 0 ? from + i - 1 : undefined,
    logged,
  ]);

function trail(name: string, beats: Beat[], asOf: number, ...stretches: Stretch[]): Case {
  return {
    name,
    input: {
      beats: beats.map(([dated, previous, logged = dated]) => ({
        time: ms(dated),
        logged: ms(logged),
        previous: previous === undefined ? undefined : ms(previous),
      })),
      asOf: ms(asOf),
    },
    expected: {
      silences: stretches.map(([code, from, until, open = false]) => ({
        code,
        from: ms(from),
        until: ms(until),
        open,
      })),
    },
  };
}

function brief({ input, ...rest }: Case): Case {
  return { ...rest, input: { ...input, schedule: { ...SCHEDULE, until: FROM + 120 } } };
}

const silences: Suite = {
  name: "heartbeat-silences",
  operation:
    "An extension. Find the silences of one anchor under `schedule` (in seconds), given its `beats` from logs that are complete as of `asOf`.",
  common: { schedule: SCHEDULE },
  cases: [
    trail("steady", steady(0, 3), 4),
    trail("two and a half intervals are no silence", [[0], [2.5, 0]], 3),
    trail("stopped for three", [[0], [3, 0]], 4, ["anchor-silent", 0, 3]),
    trail("told late", [[4]], 5, ["anchor-silent", 0, 4]),
    trail("delayed by an outage", steady(0, 5, 6), 6),
    trail("made, and not yet logged", [[0], [5, 4]], 6, ["heartbeats-overdue", 0, 5]),
    trail("made, and never logged", [[0], ...steady(5, 15)], 15, ["heartbeats-lost", 0, 5]),
    trail("none lately", steady(0, 1), 11, ["heartbeats-overdue", 1, 11, true]),
    trail("none for long", steady(0, 1), 12, ["anchor-silent", 1, 12, true]),
    trail("none at all, up to the expiry", [], 100, ["anchor-silent", 0, 60, true]),
    trail("none is owed after the expiry", [[58]], 100, ["anchor-silent", 0, 58]),
    trail("nothing is judged past asOf", [[0], [9, 0]], 2),
    brief(trail("one is enough for a token of two intervals", [[0]], 100)),
    brief(trail("none at all, for a token of two intervals", [], 100, ["anchor-silent", 0, 2, true])),
  ],
};

export const heartbeats: Suite[] = [terms, receipts, silences];
