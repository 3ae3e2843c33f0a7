import { member } from "../../json.ts";
import { FIELD } from "../../receipt/own-fields.ts";
import { RESULT_TYPE_FIELD, TASK_FIELD } from "../../service/mcp/recorded-call.ts";
import { groupBy } from "../group-by.ts";
import type { AgentEvent, EventReceipt } from "../report.ts";
import { TOOL_CALL } from "./payload.ts";

const TRACEPARENT = /^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$/;
const TASK_OUTCOME = "mcp.tasks/result.";

/** One call that a service attests. An event can hold several, each with its own trace context. */
export interface Attested {
  event: AgentEvent;
  receipt: EventReceipt;
  /** As a trace would have it: a tool's, or else the action type. */
  name: string;
  time: number;
  stream?: string;
  context?: { traceId: string; spanId: string; isSampled: boolean };
  /** Whether the service only asked for more input. */
  isRound: boolean;
  /** Set once it is paired by trace context. */
  isNamed: boolean;
  /** Set if the call started a task. Its outcome has a receipt of its own, once there is one. */
  task?: { outcome?: AgentEvent };
}

export function attestedCalls(events: readonly AgentEvent[]): Attested[] {
  const calls: Attested[] = [];
  // One string for each name, which makes every later lookup of it quick.
  const names = new Map<string, string>();
  const tasks = new Map<string, NonNullable<Attested["task"]>>();
  for (const event of events) {
    const { service, actionType, tokenReference } = event;
    const name =
      names.get(actionType) ??
      (actionType.startsWith(TOOL_CALL) ? actionType.slice(TOOL_CALL.length) : actionType);
    names.set(actionType, name);
    const numberOf = (receipt: EventReceipt): string =>
      `${field(receipt, service, FIELD.stream)} ${field(receipt, service, FIELD.seq)}`;
    // The rest are copies in other logs, or replays.
    const distinct =
      event.count === 1 ? event.receipts : groupBy(event.receipts, numberOf).map(([first]) => first);
    for (const receipt of distinct.slice(0, event.count)) {
      const taskId = field(receipt, service, TASK_FIELD);
      let task: Attested["task"];
      if (taskId !== undefined) {
        const key = `${tokenReference} ${event.inputHash} ${service} ${taskId}`;
        task = tasks.get(key) ?? {};
        tasks.set(key, task);
        if (actionType.startsWith(TASK_OUTCOME)) {
          task.outcome = event;
          continue;
        }
      }
      calls.push({
        event,
        receipt,
        name,
        time: Date.parse(event.timestamp),
        stream: field(receipt, service, FIELD.stream),
        context: contextOf(field(receipt, service, FIELD.traceparent)),
        isRound: field(receipt, service, RESULT_TYPE_FIELD) === "input_required",
        isNamed: false,
        task,
      });
    }
  }
  return calls;
}

function field({ fields }: EventReceipt, service: string, name: string): string | undefined {
  const value = member(fields[service], name);
  return typeof value === "string" || typeof value === "number" ? String(value) : undefined;
}

function contextOf(traceparent = ""): Attested["context"] {
  if (!TRACEPARENT.test(traceparent)) return undefined;
  const isSampled = Number.parseInt(traceparent.slice(53), 16) % 2 === 1;
  return { traceId: traceparent.slice(3, 35), spanId: traceparent.slice(36, 52), isSampled };
}

/** The host in a service's identifier, or in the address that a span gives. */
export function hostOf(name: string): string {
  return name
    .toLowerCase()
    .replace(/^[a-z]+:\/\//, "")
    .split(/[:/]/, 1)[0] as string;
}
