import { describe, expect, test } from "vitest";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { formatCheckpoint, parseCheckpoint, verifyCheckpoint } from "../../src/tlog/checkpoint.ts";
import { hashLeaf, verifyInclusion } from "../../src/tlog/merkle.ts";
import { cosignNote, parseNote, signNote, verifyCosignatures, verifyNote } from "../../src/tlog/note.ts";
import { formatVkey, noteKey, parseVkey } from "../../src/tlog/note-key.ts";
import { codeOf, digest, filled, flipped, unbase64 } from "../receipt/fixtures.ts";
import { publicJson } from "../support/public-data.ts";

const signer = signingKey("log.example/api");
const key = noteKey(signer.kid, "log", signer.publicKey);
const note = signNote("one\n\ntwo\n", signer);
const stranger = "— other AAAAAAA=\n";

describe("public notes", () => {
  test("verify under each listed key, and not once their text is changed", (context) => {
    const notes = publicJson(context, "tlog/notes.json");
    expect(notes).toHaveLength(5);
    for (const { vkeys, note: text } of notes) {
      for (const vkey of vkeys) {
        const known = parseVkey(vkey);
        const holds = (given: string) =>
          known.role === "log"
            ? verifyNote(parseNote(given), known)
            : verifyCosignatures(parseNote(given), known).length === 1;
        expect([formatVkey(known), holds(text)]).toEqual([vkey, true]);
        expect(codeOf(() => holds(`x${text}`))).toBe("note-signature-invalid");
      }
    }
  });

  test("Go's signature line is reproduced", (context) => {
    const { note: text, testSignerKey } = publicJson(context, "tlog/notes.json")[1];
    const peter = signingKey(
      "PeterNeumann",
      unbase64(testSignerKey.split("+").slice(4).join("+")).subarray(1),
    );
    const parsed = parseNote(text);
    expect(signNote(parsed.text, peter)).toBe(`${parsed.text}\n${parsed.signatures[0].line}`);
  });

  test("Rekor v2's proofs hold under its checkpoints", (context) => {
    const { vkey, proofs } = publicJson(context, "tlog/rekor-v2-proofs.json");
    expect(proofs.length).toBeGreaterThan(1);
    for (const { leafBase64, index, hashes, checkpoint } of proofs) {
      const head = verifyCheckpoint(checkpoint, parseVkey(vkey));
      const holds = (leaf: Uint8Array) =>
        verifyInclusion([{ index, hash: hashLeaf(leaf) }], head, hashes.map(unbase64));
      expect([holds(unbase64(leafBase64)), holds(flipped(unbase64(leafBase64)))]).toEqual([true, false]);
    }
  });
});

test("a note's text may hold blank lines, and unknown signatures are skipped", () => {
  expect(parseNote(note).text).toBe("one\n\ntwo\n");
  expect(verifyNote(parseNote(note + stranger), key)).toBe(true);
  expect(verifyNote(parseNote(signNote("one\n", signingKey(signer.kid))), key)).toBe(false);
});

test("a bad line from a known key voids the note, even beside a good one", () => {
  const bad = parseNote(signNote("other\n", signer)).signatures[0].line;
  expect(codeOf(() => verifyNote(parseNote(note + bad), key))).toBe("note-signature-invalid");
});

test("a cosignature binds its time, in seconds, and a short one is refused", () => {
  const witness = noteKey(signer.kid, "witness", signer.publicKey);
  const { bytes } = parseNote(note + cosignNote("one\n\ntwo\n", signer, 1_800_000_000_999)).signatures[1];
  const times = (line: Uint8Array) =>
    verifyCosignatures(
      parseNote(`${note}— ${signer.kid} ${Buffer.from(line).toString("base64")}\n`),
      witness,
    );
  expect(times(bytes)).toEqual([1_800_000_000_000]);
  for (const changed of [flipped(bytes, 11), bytes.subarray(0, 6), bytes.subarray(0, 75)])
    expect(codeOf(() => times(changed))).toBe("note-signature-invalid");
});

test.for([
  ["no signature", "text\n\n"],
  ["no blank line", `text\n${stranger}`],
  ["no last newline", note.trimEnd()],
  ["a blank last line", `${note}\n`],
  ["CRLF", note.replaceAll("\n", "\r\n")],
  ["a lone surrogate", `\ud800${note}`],
  ["a hyphen for the dash", note.replace("—", "-")],
  ["a plus in a name", `${note}— a+b AAAAAAA=\n`],
  ["unpadded base64", `${note}— a AAAAAAA\n`],
  ["only a key ID", `${note}— a AAAAAA==\n`],
])("a note with %s is malformed", ([, text]) => {
  expect(codeOf(() => parseNote(text))).toBe("note-malformed");
});

test("a note may have 100 signatures and 256 KiB, and no more", () => {
  expect([99, 100].map((more) => codeOf(() => parseNote(note + stranger.repeat(more))))).toEqual([
    "ok",
    "note-malformed",
  ]);
  const room = 256 * 1024 - Buffer.byteLength(note);
  expect([room, room + 3].map((more) => codeOf(() => parseNote("x".repeat(more) + note)))).toEqual([
    "ok",
    "note-malformed",
  ]);
});

test("a checkpoint is read back, with or without extension lines, and only in C2SP's spelling", () => {
  const checkpoint = { origin: "go.sum database tree", size: Number.MAX_SAFE_INTEGER, root: digest() };
  const text = formatCheckpoint(checkpoint);
  expect([parseCheckpoint(text), parseCheckpoint(`${text}extension\n`)]).toEqual([checkpoint, checkpoint]);
  const sizes = ["01", "-1", "+1", "1e3", "1.0", " 1", "", `${2 ** 53}`].map((size) =>
    text.replace(`${checkpoint.size}`, size),
  );
  const others = [
    text.trimEnd(),
    `${text}\n`,
    text.replace("=", ""),
    formatCheckpoint({ ...checkpoint, origin: "" }),
    formatCheckpoint({ ...checkpoint, root: filled(31, 0) }),
  ];
  for (const bad of [...sizes, ...others])
    expect(
      codeOf(() => parseCheckpoint(bad)),
      bad,
    ).toBe("checkpoint-malformed");
});

test.for([
  [formatVkey(key).replace("log.example", "other.example"), /does not match/],
  [formatVkey(key).slice(0, -4), /not an Ed25519 public key/],
  [formatVkey(noteKey("weak", "log", filled(32, 0))), /not an Ed25519 public key/],
  ["name+00000000+AgAA", /type 2/],
  ["name", /NAME\+ID\+KEY/],
  ["PRIVATE+KEY+name+00000000+c2VjcmV0", /^this is a private key; give its verifier key instead$/],
] as const)("bad verifier key %# is refused with its cause", ([vkey, message]) => {
  expect(() => parseVkey(vkey)).toThrow(message);
});
