import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { formatCheckpoint } from "../../src/tlog/checkpoint.ts";
import { cosignNote, signNote } from "../../src/tlog/note.ts";
import { formatVkey, type NoteRole, noteKey } from "../../src/tlog/note-key.ts";
import { parsePolicy } from "../../src/tlog/policy.ts";
import { bestQuorumScore, isQuorumMet, type Quorum, quorumsIntersect } from "../../src/tlog/quorum.ts";
import { verifyWitnessedCheckpoint } from "../../src/tlog/witnessed.ts";
import { codeOf, digest } from "../receipt/fixtures.ts";
import { range } from "./naive-tree.ts";

const vkey = (key: { kid: string; publicKey: Uint8Array }, role: NoteRole) =>
  formatVkey(noteKey(key.kid, role, key.publicKey));
const logKey = signingKey("log.example/api");
const keys = range(4).map((i) => signingKey(`witness.example/${i}`));
const LOG = `log ${vkey(logKey, "log")}`;
const WITNESSES = keys.map((key, i) => `witness w${i} ${vkey(key, "witness")}`).join("\n");
const NESTED = `${LOG}\n${WITNESSES}\ngroup auditors any w2 w3\ngroup most 2 w0 w1 auditors\nquorum most\n`;

describe("a policy", () => {
  test("names its logs, their endpoints and nested groups", () => {
    const { logs, quorum, auditors } = parsePolicy(NESTED);
    expect(logs).toMatchObject([
      { url: "https://log.example/api", endpoint: "https://log.example/api", quorum },
    ]);
    expect(quorum).toMatchObject({ threshold: 2, members: [{ name: "w0" }, { name: "w1" }, auditors] });
    expect(auditors).toMatchObject({ threshold: 1, members: [{ name: "w2" }, { name: "w3" }] });
    expect(parsePolicy(`${LOG} http://127.0.0.1:81/api/\nquorum none`).logs[0].endpoint).toBe(
      "http://127.0.0.1:81/api",
    );
  });

  test.for([
    ["CRLF and a byte order mark", `\ufeff${NESTED.replaceAll("\n", "\r\n")}`],
    ["CR", NESTED.replaceAll("\n", "\r")],
    [
      "tabs, indents, comments and blank lines",
      NESTED.replaceAll(" ", " \t").replaceAll("\n", " \n\n # note\n  "),
    ],
    ["no last newline", NESTED.trimEnd()],
  ])("reads the same with %s", ([, text]) => {
    expect(parsePolicy(text)).toEqual(parsePolicy(NESTED));
  });

  const fresh = signingKey("fresh.example/a");
  test.for([
    ["Log x", /in lowercase/],
    ["log\0", /control character/],
    ["log", /expected "log/],
    [`${LOG} https://a.example extra`, /expected "log/],
    ["log nonsense", /NAME\+ID\+KEY/],
    [`log ${vkey(fresh, "witness")}`, /key of a witness/],
    [`log ${vkey({ ...logKey, kid: "b.example/a" }, "log")}`, /same public key/],
    [`log ${vkey(signingKey(logKey.kid), "log")}`, /listed twice/],
    [`log ${vkey(signingKey("B.example/a"), "log")}`, /not a canonical log URL/],
    [`log ${vkey(fresh, "log")} http://a.example`, /loopback only/],
    [`log ${vkey(fresh, "log")} https://a.example/?`, /query or a fragment/],
    [`log ${vkey(fresh, "log")} https://me:secret@a.example`, /: the URL of a.example holds a user name/],
    ["witness w", /expected "witness/],
    [`witness w ${vkey(fresh, "log")}`, /key of a log/],
    [`witness w ${vkey({ ...keys[0], kid: "alias" }, "witness")}`, /same public key/],
    [`witness w0 ${vkey(fresh, "witness")}`, /w0 is taken/],
    ["group none any w0", /none is taken/],
    ["group g any", /expected "group/],
    ["group g 0 w0", /threshold/],
    ["group g 2 w0", /threshold/],
    ["group g most w0", /threshold/],
    ["group g 2 w0 w0", /already a member/],
    ["group g any g", /defined above/],
    ["group g any none", /defined above/],
    ["quorum", /expected "quorum/],
    ["quorum later", /defined above/],
  ] as const)("with bad line %# is refused with its place and cause", ([line, cause]) => {
    const parse = () => parsePolicy(`${LOG}\r\n${WITNESSES}\n${line}\nquorum w0`, "my.policy");
    expect(codeOf(parse)).toBe("policy-invalid");
    expect(parse).toThrow(/^my.policy, line 6: /);
    expect(parse).toThrow(cause);
  });

  test("has exactly one quorum, and a witness in one group only", () => {
    expect(() => parsePolicy(LOG)).toThrow(/no "quorum" line/);
    expect(() => parsePolicy(`${NESTED}quorum none`)).toThrow(/only one quorum/);
    expect(() => parsePolicy(`${NESTED}group again any w0`)).toThrow(/already a member/);
  });

  test("may have 1,024 definitions and no more", () => {
    const chain = (count: number) =>
      range(count)
        .map((i) => `group g${i} all ${i ? `g${i - 1}` : "w0"}`)
        .join("\n");
    const parse = (count: number) =>
      codeOf(() => parsePolicy(`${LOG}\n${WITNESSES}\n${chain(count - 5)}\nquorum g1018`));
    expect([parse(1024), parse(1025)]).toEqual(["ok", "policy-invalid"]);
  });
});

test("quorums are met, scored and found to intersect as brute force says", () => {
  type Shape = null | [number, Shape[]];
  const { shape } = fc.letrec<{ shape: Shape }>((tie) => ({
    shape: fc.oneof(
      { maxDepth: 2 },
      fc.constant(null),
      fc.tuple(fc.nat(), fc.array(tie("shape"), { minLength: 1, maxLength: 3 })),
    ),
  }));
  const verdicts = new Set();
  fc.assert(
    fc.property(shape, fc.array(fc.nat(5), { minLength: 9, maxLength: 9 }), (given, scores) => {
      let count = 0;
      const build = (node: Shape): Quorum =>
        node
          ? { name: "g", threshold: 1 + (node[0] % node[1].length), members: node[1].map(build) }
          : ({ name: `${count++}`, key: {} } as Quorum);
      const quorum = build(given);
      const met = (set: number, node = quorum): boolean =>
        "key" in node
          ? Boolean(set & (1 << Number(node.name)))
          : node.members.filter((member) => met(set, member)).length >= node.threshold;
      const sets = range(2 ** count);
      expect(
        sets.map((set) => isQuorumMet(quorum, ({ name }) => Boolean(set & (1 << Number(name))))),
      ).toEqual(sets.map((set) => met(set)));
      expect(quorumsIntersect(quorum)).toBe(!sets.some((set) => met(set) && met(~set)));
      const weakest = (set: number) => Math.min(...scores.filter((_, i) => set & (1 << i)));
      expect(bestQuorumScore(quorum, ({ name }) => scores[Number(name)])).toBe(
        Math.max(...sets.filter((set) => met(set)).map(weakest)),
      );
      verdicts.add(quorumsIntersect(quorum));
    }),
    { numRuns: 300 },
  );
  expect(verdicts.size).toBe(2);
});

describe("a witnessed checkpoint", () => {
  const [log] = parsePolicy(NESTED).logs;
  const text = formatCheckpoint({ origin: logKey.kid, size: 7, root: digest() });
  const note = (...lines: [witness: number, seconds: number][]) =>
    signNote(text, logKey) + lines.map(([i, seconds]) => cosignNote(text, keys[i], seconds * 1000)).join("");

  test("is as fresh as its freshest quorum, and as old as its earliest", () => {
    expect(verifyWitnessedCheckpoint(note([0, 10], [1, 20], [2, 30], [3, 40]), log)).toMatchObject({
      size: 7,
      asOf: 20_000,
      witnessedAt: 20_000,
      audited: true,
    });
    expect(verifyWitnessedCheckpoint(note([0, 10], [0, 50], [1, 20], [1, 60]), log)).toMatchObject({
      asOf: 50_000,
      witnessedAt: 20_000,
      audited: false,
      cosigners: ["w0", "w1"],
    });
  });

  test("is made neither fresher nor older by one witness's clock", () => {
    for (const lie of [1, 9e9])
      expect(verifyWitnessedCheckpoint(note([0, 100], [1, 100], [2, lie]), log)).toMatchObject({
        asOf: 100_000,
        witnessedAt: 100_000,
      });
  });

  test.for([
    ["no witness", note(), "quorum-missing"],
    ["two members of one group", note([2, 1], [3, 1]), "quorum-missing"],
    ["a time of zero", note([0, 1], [1, 0]), "quorum-missing"],
    ["one witness twice", note([0, 1], [0, 2]), "witness-repeated"],
  ])("lacks its quorum with %s", ([, given, code]) => {
    expect(codeOf(() => verifyWitnessedCheckpoint(given, log))).toBe(code);
  });

  test("that passed under one policy is judged afresh under another", () => {
    const given = note([0, 1], [1, 1]);
    const under = (policy: string) =>
      codeOf(() => verifyWitnessedCheckpoint(given, parsePolicy(policy).logs[0]));
    expect([NESTED, NESTED.replace("most 2", "most all"), `${LOG}\nquorum none`].map(under)).toEqual([
      "ok",
      "quorum-missing",
      "quorum-missing",
    ]);
  });
});

test("a no-break space, as in a policy copied from a web page, is named with its line", () => {
  expect(() => parsePolicy("# ours\nquorum\u00a0none\n")).toThrow(/line 2: it holds a no-break space/);
});
