import type { Command } from "commander";

type Entry = { summary: string } & (
  | { load(): Promise<{ define(command: Command): void }> }
  | { commands: Record<string, Entry> }
);

export const COMMANDS: Record<string, Entry> = {
  keygen: { summary: "make a key", load: () => import("./commands/keygen.ts") },
};
