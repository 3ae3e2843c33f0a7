import { Option } from "commander";
import { printable } from "../src/display.ts";
import { expected } from "../src/error.ts";
import { canReadAgain, readTokenList, type TokenList } from "../src/identity/token-file.ts";
import { defaultPaths } from "../src/io/directory.ts";
import { MAX_HIDE_AMONG } from "../src/limits.ts";
import type { OwnerOptions } from "../src/owner/settings.ts";
import type { Query } from "../src/owner/subjects.ts";
import {
  dirOption,
  integerFrom,
  ownerKeyOption,
  pathOption,
  policyOption,
  registryOptions,
  repeatable,
} from "./options.ts";

const HIDE_AMONG = 64;

/** What commander makes of `ownerOptions()`. */
export interface OwnerFlags {
  tokenFile?: string[];
  reference?: string[];
  scan?: boolean;
  private?: number;
  expect?: string[];
  ownerKey?: string[];
  policy?: string;
  registry?: string[];
  rootPub?: string[];
  final?: string[];
  ownerStore?: string;
  dir?: string;
}

/** The options that say whose receipts to read, and whom to trust. */
export function ownerOptions(): Option[] {
  return [
    repeatable(
      pathOption(
        "tokenFile",
        "a file or folder of tokens or references, one a line; - is standard input, and LABEL=PATH names the agent",
      ),
    ),
    repeatable(new Option("--reference <hex>", "a token's reference")),
    new Option("--scan", "read each log whole, and find all that the owner's keys open"),
    new Option(
      "--private [n]",
      "ask for a prefix of each reference, which hides it among at least n references",
    )
      .preset(String(HIDE_AMONG))
      .argParser(integerFrom(2, MAX_HIDE_AMONG)),
    repeatable(
      new Option(
        "--expect <service>",
        "a service that the agent should have called; others' entries are only counted",
      ),
    ),
    ownerKeyOption(),
    policyOption(),
    ...registryOptions(),
    repeatable(
      new Option("--final <path>", "the last checkpoint of a retired log, which then never goes stale"),
    ),
    pathOption("ownerStore", "where verified progress is remembered"),
    dirOption(),
  ];
}

/** Reads the token files. The default one is read only if nothing else says whose receipts to find. */
export async function readOwnerFlags(flags: OwnerFlags): Promise<{ options: OwnerOptions; query: Query }> {
  const {
    tokenFile,
    reference = [],
    scan,
    expect,
    ownerKey,
    policy,
    registry,
    rootPub,
    final,
    ownerStore,
    dir,
  } = flags;
  const sources = tokenFile ?? (scan || reference.length > 0 ? [] : defaultPaths("tokenFile", dir));
  const { tokens, references } = await readTokenList(sources);
  const list = { tokens, references: [...references, ...reference.map((hex) => ({ reference: hex }))] };
  return {
    options: { dir, ownerKey, policy, registry, rootPub, final, ownerStore },
    query: { ...list, scan, hideAmong: flags.private, services: expect, reread: rereader(sources, list) },
  };
}

/** The list only grows: a file that is replaced with each new token must not take the old ones' events away. */
function rereader(sources: readonly string[], first: TokenList): () => Promise<TokenList> {
  const seen = new Set<string>();
  const isNew = (item: object): boolean => seen.size < seen.add(JSON.stringify(item)).size;
  const failures = new Map<string, string>();
  let list: TokenList | undefined;
  return async () => {
    list ??= { tokens: first.tokens.filter(isNew), references: first.references.filter(isNew) };
    for (const file of sources) {
      if (!(await canReadAgain(file))) continue;
      try {
        const read = await readTokenList([file]);
        failures.delete(file);
        const [tokens, references] = [read.tokens.filter(isNew), read.references.filter(isNew)];
        if (tokens.length + references.length > 0)
          list = { tokens: list.tokens.concat(tokens), references: list.references.concat(references) };
      } catch (thrown) {
        // It may be half written, so it is tried again at the next poll.
        const { message, code } = expected(thrown);
        if (failures.get(file) !== message)
          console.error(printable(`sello: no new token is being taken from ${file}: ${message} [${code}]`));
        failures.set(file, message);
      }
    }
    return list;
  };
}
