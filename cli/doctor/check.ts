import { existsSync } from "node:fs";
import { expected } from "../../src/error.ts";
import { defaultPath, defaultPaths, PATHS, type PathSetting } from "../../src/io/directory.ts";

export interface Check {
  area: "keys" | "registry" | "issuer" | "token" | "policy" | "log" | "witness" | "clock" | "outbox";
  /** A `warning` leaves the exit code alone. `unchecked`: another host did not answer. */
  state: "ok" | "warning" | "problem" | "unchecked";
  message: string;
  /** Both are set unless it is ok. */
  code?: string;
  mend?: string;
}

export type DoctorFlags = Partial<Record<PathSetting, string | string[]>> & {
  dir?: string;
  final?: string[];
};

const NO_ANSWER = ["unreachable", "reply-too-large", "issuer-unavailable", "registry-stale", "http-error"];

/** Where a setting points, if a flag or a variable names it or its file is there. Otherwise it is no part of the set-up. */
export function namedPaths(setting: PathSetting, flags: DoctorFlags): string[] {
  const { dir, [setting]: given } = flags;
  if (given) return [given].flat();
  const isList = ["ownerKey", "issuerPub", "rootPub", "registry", "tokenFile"].includes(setting);
  const paths = isList ? defaultPaths(setting, dir) : [defaultPath(setting, dir)];
  return process.env[PATHS[setting].variable] ? paths : paths.filter((path) => existsSync(path));
}

export interface Notebook
  extends Record<Exclude<Check["state"], "ok">, (code: string, message: string, mend: string) => void> {
  ok(message: string): void;
  /** The work's result, or undefined once its failure is noted. */
  attempt<T>(work: () => Promise<T> | T, mend: string): Promise<T | undefined>;
}

/** Writes one area's checks into the list. */
export function notebook(area: Check["area"], checks: Check[]): Notebook {
  const noter = (state: Check["state"]) => (code: string, message: string, mend: string) => {
    if (!checks.some((check) => check.message === message)) checks.push({ area, state, code, message, mend });
  };
  return {
    ok: (message) => checks.push({ area, state: "ok", message }),
    warning: noter("warning"),
    problem: noter("problem"),
    unchecked: noter("unchecked"),
    async attempt(work, mend) {
      try {
        return await work();
      } catch (thrown) {
        const { code, message } =
          thrown instanceof Error && "syscall" in thrown
            ? { code: "file-unreadable", message: thrown.message }
            : expected(thrown);
        if (!NO_ANSWER.includes(code)) noter("problem")(code, message, mend);
        else
          noter("unchecked")(
            code,
            message,
            'Check the address, and that it is running. "sello dev" starts the local log.',
          );
        return undefined;
      }
    },
  };
}
