import type { Command } from "commander";

type Entry = { summary: string } & (
  | { load(): Promise<{ define(command: Command): void }> }
  | { commands: Record<string, Entry> }
);

export const COMMANDS: Record<string, Entry> = {
  demo: { summary: "play the whole story on real parts", load: () => import("./commands/demo.ts") },
  dev: {
    summary: "make keys, and run a local log and its witnesses",
    load: () => import("./commands/dev.ts"),
  },
  reconstruct: {
    summary: "show what an agent did, verified",
    load: () => import("./commands/reconstruct.ts"),
  },
  view: { summary: "show what an agent did in a local page, live", load: () => import("./commands/view.ts") },
  evidence: {
    summary: "prove chosen receipts to someone else",
    load: () => import("./commands/evidence.ts"),
  },
  verify: { summary: "check an evidence file, offline", load: () => import("./commands/verify.ts") },
  match: { summary: "compare an input or output with a receipt", load: () => import("./commands/match.ts") },
  diverge: {
    summary: "compare an agent's traces with its receipts",
    load: () => import("./commands/diverge.ts"),
  },
  doctor: { summary: "check a set-up, and say how to mend it", load: () => import("./commands/doctor.ts") },
  open: { summary: "read one envelope, offline", load: () => import("./commands/open.ts") },
  outbox: {
    summary: "show or publish a service's waiting receipts",
    load: () => import("./commands/outbox.ts"),
  },
  proxy: {
    summary: "give receipts to an MCP server in any language",
    load: () => import("./commands/proxy.ts"),
  },
  keygen: { summary: "make a key", load: () => import("./commands/keygen.ts") },
  token: {
    summary: "issue or inspect an agent's token, or tell its anchors",
    commands: {
      issue: { summary: "issue a token", load: () => import("./commands/token-issue.ts") },
      tell: { summary: "tell a token's anchors of it", load: () => import("./commands/token-tell.ts") },
      inspect: {
        summary: "show a token's claims and reference",
        load: () => import("./commands/token-inspect.ts"),
      },
    },
  },
  registry: {
    summary: "keep or check the signed registry of services' keys",
    commands: {
      add: { summary: "register a service's key", load: () => import("./commands/registry-add.ts") },
      revoke: { summary: "revoke a key", load: () => import("./commands/registry-revoke.ts") },
      verify: {
        summary: "check registries and list their keys",
        load: () => import("./commands/registry-verify.ts"),
      },
      sign: {
        summary: "sign a registry after editing it by hand",
        load: () => import("./commands/registry-sign.ts"),
      },
    },
  },
  log: {
    summary: "run or check a log",
    commands: {
      serve: { summary: "run a log", load: () => import("./commands/log-serve.ts") },
      export: {
        summary: "publish a log as static files, which are also its backup",
        load: () => import("./commands/log-export.ts"),
      },
      restore: { summary: "rebuild a log from an export", load: () => import("./commands/log-restore.ts") },
      audit: { summary: "replay a log from its tiles", load: () => import("./commands/log-audit.ts") },
    },
  },
  canary: {
    summary: "test whether an agent really reads a page",
    commands: {
      serve: { summary: "serve probe pages and verdicts", load: () => import("./commands/canary-serve.ts") },
    },
  },
  witness: {
    summary: "operate a witness",
    commands: {
      serve: { summary: "cosign the checkpoints of logs", load: () => import("./commands/witness-serve.ts") },
    },
  },
  conarium: {
    summary: "check or make Conarium's database access receipts",
    commands: {
      verify: { summary: "check a chain of receipts", load: () => import("./commands/conarium-verify.ts") },
      coverage: {
        summary: "check a coverage declaration",
        load: () => import("./commands/conarium-coverage.ts"),
      },
      declare: {
        summary: "make a coverage declaration",
        load: () => import("./commands/conarium-declare.ts"),
      },
      snapshot: {
        summary: "read a role's query counters from PostgreSQL",
        load: () => import("./commands/conarium-snapshot.ts"),
      },
      reconcile: {
        summary: "find database activity that has no receipt",
        load: () => import("./commands/conarium-reconcile.ts"),
      },
      pubkey: {
        summary: "save a service's public key as Conarium's tools read it",
        load: () => import("./commands/conarium-pubkey.ts"),
      },
      stamp: {
        summary: "timestamp a document, a chain's head or a checkpoint",
        load: () => import("./commands/conarium-stamp.ts"),
      },
      upgrade: {
        summary: "complete pending stamps once Bitcoin holds them",
        load: () => import("./commands/conarium-upgrade.ts"),
      },
      "check-stamp": {
        summary: "check the stamp of a document or checkpoint",
        load: () => import("./commands/conarium-check-stamp.ts"),
      },
    },
  },
};

/** Gives `parent` every command's name and summary, and loads the definitions of those that are wanted. */
export async function addCommands(
  parent: Command,
  isWanted: (name: string, depth: number) => boolean,
  commands = COMMANDS,
  depth = 0,
): Promise<void> {
  for (const [name, entry] of Object.entries(commands)) {
    const command = parent.command(name).description(entry.summary);
    if (!isWanted(name, depth)) continue;
    if ("commands" in entry) await addCommands(command, isWanted, entry.commands, depth + 1);
    else (await entry.load()).define(command);
  }
}
