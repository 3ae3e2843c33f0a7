import { expected, SelloError } from "../../error.ts";
import { type Call, callsIn, keyOf, type Node } from "./calls.ts";
import { spansIn } from "./formats.ts";
import { malformed, type Span } from "./span.ts";
import { readDocuments } from "./trace-file.ts";

const MAX_SPANS = 1_000_000;
/** Two exports of one span may round its start differently. */
const SAME_START_MS = 1;

export interface Period {
  start: number;
  end: number;
}

/** What an agent says it did. Payloads are kept only as hashes. */
export interface Traces {
  calls: Call[];
  /** Read through `nodeAt`. */
  nodes: Map<string, Node>;
  /** From the first span to the last of each trace, by its id. */
  traces: Map<string, Period>;
  /** The same for each file that is an account of its period. `several` says that it holds more than one trace. */
  files: (Period & { several: boolean })[];
}

/**
 * Reads OTLP JSON, Langfuse and LangSmith exports, each as JSON or JSON Lines.
 *
 * @example
 * const traces = await readTraces(["run.otlp.jsonl"]);
 */
export async function readTraces(paths: readonly string[]): Promise<Traces> {
  const collector = createCollector();
  for (const path of paths) {
    await readDocuments(path, (document, place) => collector.add(document, path, place));
    collector.endFile(path);
  }
  return collector.finish();
}

/** The same for JSON that is parsed already. Each document counts as one file, under the name given. */
export function parseTraces(documents: Record<string, unknown>): Traces {
  const collector = createCollector();
  for (const [name, document] of Object.entries(documents)) {
    collector.add(document, name, name);
    collector.endFile(name);
  }
  return collector.finish();
}

interface Collector {
  add(document: unknown, file: string, place: string): void;
  endFile(file: string): void;
  finish(): Traces;
}

function createCollector(): Collector {
  const nodes: Traces["nodes"] = new Map();
  const traces: Traces["traces"] = new Map();
  const files: Traces["files"] = [];
  let current:
    | (Traces["files"][number] & { traceId: string; hasRuns: boolean; hasLoneCalls: boolean })
    | undefined;
  let count = 0;

  function take(span: Span, file: string): void {
    if (++count > MAX_SPANS)
      throw new SelloError(
        "trace-too-large",
        `there are over ${MAX_SPANS.toLocaleString("en")} spans; compare a shorter period`,
      );
    const { traceId, spanId, start, end, claim } = span;
    current ??= { start, end, traceId, several: false, hasRuns: false, hasLoneCalls: false };
    widen(current, span);
    current.several ||= traceId !== current.traceId;
    if (span.isPicked && traceId && !span.parentId)
      current[claim && !claim.isTentative ? "hasLoneCalls" : "hasRuns"] = true;
    const trace = traces.get(traceId);
    if (trace) widen(trace, span);
    else if (traceId) traces.set(traceId, { start, end });

    let key = spanId || `#${count}`;
    let known = nodes.get(key);
    if (known && known.span.traceId !== traceId) {
      key = keyOf(traceId, spanId);
      known = nodes.get(key);
    }
    // Another call under a used id is no copy, and must not vanish behind the first.
    if (
      known &&
      (known.span.claim?.name !== claim?.name || Math.abs(known.span.start - start) > SAME_START_MS)
    ) {
      key = `${key} ${start} ${claim?.name}`;
      known = nodes.get(key);
    }
    if (!known) nodes.set(key, { span, file, claims: claim ? [claim] : [] });
    else {
      widen(known.span, span);
      // Copies can differ, as when one was exported before the span ended. Each is held against the receipt.
      if (claim) known.claims.push(claim);
    }
  }

  return {
    add(document, file, place) {
      try {
        for (const span of spansIn(document)) take(span, file);
      } catch (thrown) {
        const { code, message } = expected(thrown);
        throw new SelloError(code, `${place}: ${message}`);
      }
    },
    endFile(file) {
      if (!current) throw malformed(`${file} holds no span; check that the agent's tracer exported any`);
      // Runs are picked by user, tag or the like, and say nothing of the time between them. Where a call is a
      // trace by itself, only the file's period can show that one is gone.
      if (!current.hasRuns || current.hasLoneCalls) files.push(current);
      current = undefined;
    },
    finish: () => ({ calls: callsIn(nodes), nodes, traces, files }),
  };
}

function widen(period: Period, { start, end }: Period): void {
  period.start = Math.min(period.start, start);
  period.end = Math.max(period.end, end);
}
