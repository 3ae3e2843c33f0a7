import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { expected, SelloError } from "../error.ts";
import { readBounded } from "../io/bounded.ts";
import { readText } from "../io/files.ts";
import { type KnownReference, type KnownToken, parseAnchored, parseReference } from "./references.ts";
import { bareToken, parseToken } from "./token.ts";

const MAX_LIST_BYTES = 256 * 1024 * 1024;
/** A signature's length in bytes is a multiple of this. */
const SIGNATURE_STEPS: [algorithm: RegExp, bytes: number][] = [
  [/^(EdDSA|Ed25519|ES256)$/, 64],
  [/^ES384$/, 96],
  [/^ES512$/, 132],
  [/^[RP]S/, 128],
];

export interface TokenList {
  tokens: KnownToken[];
  references: KnownReference[];
}

/** The token in a file, as someone saved it. It has not been parsed. */
export async function readTokenFile(path: string): Promise<string> {
  refuseToken(path);
  return bareToken(await readText(path, { what: "token", advice: 'make one with "sello token issue"' }));
}

/**
 * The tokens and token references in files, in every file under folders, and for `-` on standard input.
 * A line holds one of them and then its agent's label, if any; or what `recordToken` wrote.
 *
 * @param sources Each is a path, or `LABEL=PATH` to label the lines that have no label of their own.
 */
export async function readTokenList(sources: readonly string[]): Promise<TokenList> {
  const list: TokenList = { tokens: [], references: [] };
  for (const source of new Set(sources)) {
    refuseToken(source);
    const { agent, path } = parseSource(source);
    const before = list.tokens.length + list.references.length;
    for await (const { name, text } of textsAt(path)) {
      for (const [i, line] of text.split(/\r\n?|\n/).entries()) {
        try {
          addLine(list, line.trim(), agent);
        } catch (thrown) {
          const { code, message } = expected(thrown);
          throw new SelloError(code, `${name}, line ${i + 1}: ${message}`);
        }
      }
    }
    if (list.tokens.length + list.references.length === before)
      throw new SelloError("token-missing", `${path === "-" ? "standard input" : path} holds no token`);
  }
  return list;
}

/** Standard input and pipes give their lines only once. */
export async function canReadAgain(source: string): Promise<boolean> {
  const { path } = parseSource(source);
  const found = path === "-" ? undefined : await stat(path).catch(() => undefined);
  return found !== undefined && (found.isFile() || found.isDirectory());
}

function parseSource(source: string): { agent: string | undefined; path: string } {
  const [, agent, path = source] = /^([^=/\\]+)=(.+)$/.exec(source) ?? [];
  return { agent, path };
}

/** The message for a missing file would print it. */
function refuseToken(path: string): void {
  if (!/eyJ[\w-]+\.[\w-]{16,}\.[\w-]{16,}|eyJ[\w-]+\.eyJ/.test(path)) return;
  throw new SelloError("usage", "that is a token, where the name of its file belongs; save it in a file");
}

async function* textsAt(path: string): AsyncGenerator<{ name: string; text: string }> {
  if (path === "-") {
    const bytes = await readBounded(process.stdin, MAX_LIST_BYTES);
    if (!bytes) throw new SelloError("file-too-large", `standard input is over ${MAX_LIST_BYTES} bytes`);
    yield { name: "standard input", text: new TextDecoder().decode(bytes) };
  } else if ((await stat(path).catch(() => undefined))?.isDirectory()) {
    for (const name of (await readdir(path)).sort())
      if (!name.startsWith(".")) yield* textsAt(join(path, name));
  } else {
    const advice = "name the agent's tokens with --token-file, or find its receipts with --scan";
    yield {
      name: path,
      text: await readText(path, { what: "token file", advice, maxBytes: MAX_LIST_BYTES }),
    };
  }
}

function addLine(list: TokenList, typed: string, fileLabel: string | undefined): void {
  if (typed === "" || typed.startsWith("#")) return;
  const line = bareToken(typed);
  if (line.startsWith("{")) {
    const record = parseRecord(line);
    list.references.push({ ...record, agent: record.agent ?? fileLabel });
    return;
  }
  const [first = ""] = line.split(/[\s,;]/, 1);
  const label = line.slice(first.length).replace(/^[\s,;]+/, "");
  // Labels are printed, and what a label hides is never looked up.
  if (/eyJ[\w-]+\.[\w-]+\.|[0-9a-f]{64}/i.test(label))
    throw new SelloError(
      "token-malformed",
      "it holds two tokens or references; give each its own line, before its label",
    );
  const agent = label || fileLabel;
  if (first.includes(".")) list.tokens.push({ token: parseWhole(first), agent });
  else list.references.push({ reference: parseReference(first), agent });
}

/** A stray space in a signature would leave a shorter token, under which no log holds anything. */
function parseWhole(token: string): string {
  const { header, signature } = parseToken(token);
  const alg = typeof header.alg === "string" ? header.alg : "";
  const step = SIGNATURE_STEPS.find(([algorithm]) => algorithm.test(alg))?.[1] ?? 1;
  if (signature.length > 0 && signature.length % step === 0) return token;
  throw new SelloError("token-malformed", "the token's signature is cut short; give it whole, on one line");
}

function parseRecord(line: string): KnownReference {
  try {
    const { reference, agent, logs = [], heartbeats } = JSON.parse(line);
    if (
      ["string", "undefined"].includes(typeof agent) &&
      logs.every((url: unknown) => typeof url === "string")
    )
      return {
        reference: parseReference(reference),
        agent,
        logs,
        ...(heartbeats !== undefined && { heartbeats: parseAnchored(heartbeats) }),
      };
  } catch {
    // The parser's own message would quote the line, which may hold a token.
  }
  throw new SelloError(
    "reference-malformed",
    'it is not a record such as {"reference": HEX, "agent": LABEL, "logs": [URL]}, or its "heartbeats" are not as they were recorded',
  );
}
