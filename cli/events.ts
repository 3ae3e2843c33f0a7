import { codeOf } from "../log-server/admin.ts";
import { codeCounter } from "../log-server/prometheus.ts";
import { printable, printableJson } from "../src/display.ts";
import { messageOf, SelloError } from "../src/error.ts";

/** Each code prints so many lines in a period, lest a failing disk fill another one with its complaints. */
const LINES_A_PERIOD = 10;
const PERIOD_MS = 10_000;

/** What a server tells its operator: news on standard output, and problems on standard error. */
export interface Events {
  info(event: string, message: string, fields?: Record<string, unknown>): void;
  problem(problem: unknown): void;
  /** Counts every problem, printed or not. */
  metrics(): string;
}

export function createEvents(output: "text" | "json", now = Date.now): Events {
  const problems = codeCounter("sello_problems_total", "Problems that the operator was told of.");
  const periods = new Map<string, { start: number; lines: number }>();
  const line = (level: string, fields: Record<string, unknown>, text: string): string =>
    output === "json"
      ? printableJson({ time: new Date(now()).toISOString(), level, ...fields }, 0)
      : printable(text);

  return {
    metrics: problems.text,
    info: (event, message, fields) => console.log(line("info", { event, message, ...fields }, message)),
    problem(problem) {
      const [code, message] = [codeOf(problem), messageOf(problem)];
      problems.add(code);
      let period = periods.get(code);
      if (!period || Math.abs(now() - period.start) >= PERIOD_MS) period = { start: now(), lines: 0 };
      periods.set(code, period);
      if (++period.lines > LINES_A_PERIOD) return;
      const text = problem instanceof SelloError ? `${message} [${code}]` : message;
      console.error(line("error", { event: "problem", code, message }, text));
    },
  };
}
