import { isObject, type JsonObject, member } from "../../json.ts";
import { MAX_JSON_DEPTH } from "../../limits.ts";
import {
  checkedTime,
  claimOf,
  type Facts,
  langfuseFacts,
  listOf,
  malformed,
  type Span,
  textOf,
} from "./span.ts";

// Protobuf's own JSON mapping, which some exporters use, writes enums by name and ids in base64.
const KINDS = new Map<unknown, Span["kind"]>([
  [2, "server"],
  ["SPAN_KIND_SERVER", "server"],
  [3, "client"],
  ["SPAN_KIND_CLIENT", "client"],
]);
const BASE64_ID = /^([\w+/-]{11}=|[\w+/-]{22}==)$/;

/** The spans of one OTLP JSON export request. */
export function* otlpSpans(request: JsonObject): Generator<Span> {
  for (const resource of listOf(request.resourceSpans, "resourceSpans"))
    for (const scope of listOf(member(resource, "scopeSpans"), "scopeSpans"))
      for (const span of listOf(member(scope, "spans"), "spans")) yield spanOf(span);
}

function spanOf(span: unknown): Span {
  if (!isObject(span)) throw malformed("a span is not an object");
  const attributes = listOf(span.attributes, "attributes") as (JsonObject | null)[];
  // A span has few, and a table of them would cost more than it saves.
  const attribute = (key: string): unknown => {
    for (let at = attributes.length - 1; at >= 0; at--)
      if (attributes[at]?.key === key) return anyValue(attributes[at]?.value, 0);
    return undefined;
  };
  const start = timeOf(span, "startTimeUnixNano");
  const hasEnded = Boolean(span.endTimeUnixNano) && span.endTimeUnixNano !== "0";
  const code = member(span.status, "code");
  const error =
    code === 2 || code === "STATUS_CODE_ERROR" ? textOf(member(span.status, "message")) : undefined;
  let facts: Facts = { name: span.name, hasEnded, error };
  // Langfuse's SDKs are OpenTelemetry tracers, with attributes of their own.
  if (attribute("langfuse.observation.type")) {
    const own = langfuseFacts((name) => attribute(`langfuse.observation.${name}`));
    facts = { ...facts, ...own, error: error ?? own.error };
  }
  return {
    traceId: idOf(span.traceId),
    spanId: idOf(span.spanId),
    parentId: idOf(span.parentSpanId),
    start,
    end: hasEnded ? Math.max(start, timeOf(span, "endTimeUnixNano")) : start,
    kind: KINDS.get(span.kind),
    claim: claimOf(attribute, facts),
  };
}

function timeOf(span: JsonObject, field: string): number {
  const nanos = textOf(span[field]);
  // As a number, the whole would be rounded, and could land in the next millisecond.
  return checkedTime(/^\d+$/.test(nanos) ? Number(nanos.slice(0, -6)) : Number.NaN, field, span[field]);
}

function idOf(given: unknown): string {
  const id = textOf(given);
  return id.endsWith("=") && BASE64_ID.test(id)
    ? Buffer.from(id, "base64").toString("hex")
    : id.toLowerCase();
}

function anyValue(value: unknown, depth: number): unknown {
  if (!isObject(value)) return undefined;
  if (depth > MAX_JSON_DEPTH) throw malformed(`an attribute nests deeper than ${MAX_JSON_DEPTH}`);
  const { stringValue, boolValue, bytesValue, intValue, doubleValue, arrayValue, kvlistValue } = value;
  const number = intValue ?? doubleValue;
  if (number !== undefined) return Number(textOf(number));
  const inner = (held: unknown): unknown => anyValue(held, depth + 1) ?? null;
  if (arrayValue) return listOf(member(arrayValue, "values"), "values").map(inner);
  if (!kvlistValue) return stringValue ?? boolValue ?? bytesValue;
  const pairs = listOf(member(kvlistValue, "values"), "values");
  return Object.fromEntries(pairs.map((pair) => [textOf(member(pair, "key")), inner(member(pair, "value"))]));
}
