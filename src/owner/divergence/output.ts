import { isObject, type JsonObject, member } from "../../json.ts";
import { canonicalJson } from "../../receipt/action-hash.ts";
import { outputOf } from "../../service/mcp/action.ts";
import { type Answer, RECEIPT_KEY } from "../../service/mcp/message.ts";
import { type Payload, parsed, type Reading, readPayload, unwrapped } from "./payload.ts";

/** Members of a LangChain message, which has a `content` too. */
const MESSAGE_MEMBERS = ["tool_call_id", "artifact", "type"];
/** Longer text may have been cut with no mark, and several lines may be several blocks. */
const SHORT_LINE = /^.{1,127}$/;
const LITERAL = /^(-?\d[\d.e+-]*|true|false|null)$/;
/** How frameworks put a failure to the model. */
const ERROR_TEXT = /^.{0,40}(error|exception)\b/i;

/** Reads what a span says that a tool returned: an MCP result, a LangChain message, or any other value. */
export function readOutput(given: unknown): Payload | undefined {
  return readPayload(given, (value) => {
    const held = unwrapped(value, ["output", "outputs"]);
    const inner = held === value ? value : parsed(held);
    const spelling = held === value && typeof value !== "string" ? given : held;
    const reading = readingOf(inner, typeof spelling === "string" ? spelling : undefined);
    // A function's string and the value that it spells look alike in an attribute.
    if (typeof spelling === "string" && reading.whole !== "mcp") {
      if (typeof inner !== "string") reading.forms.push(JSON.stringify(spelling));
      else if (LITERAL.test(inner)) reading.forms.push(inner);
    }
    if (held !== value) reading.forms.push(canonicalJson(value));
    return reading;
  });
}

function readingOf(value: unknown, spelling: string | undefined): Reading {
  if (!isObject(value)) return partReading(value, spelling);
  // LangChain.js writes a message as the call of its constructor.
  const message = value.lc === 1 && isObject(value.kwargs) ? value.kwargs : value;
  if (message.content !== undefined && MESSAGE_MEMBERS.some((name) => message[name] !== undefined)) {
    const reading = messageReading(message);
    // A function's own value may have such members too.
    if (message.tool_call_id === undefined) reading.forms.push(canonicalJson(value));
    return reading;
  }
  if (value.jsonrpc) return answerReading(value as Answer);
  return Array.isArray(value.content) ? answerReading({ result: value }) : partReading(value, spelling);
}

function answerReading(answer: Answer): Reading {
  const { result, error } = answer;
  const output = outputOf(answer);
  return {
    forms: [output, ...withoutDefaults(output)].map(canonicalJson),
    whole: "mcp",
    shows: error || member(result, "isError") ? "error" : member(result, "content") ? "success" : undefined,
    stream: streamIn(member(result, "_meta")),
  };
}

/** LangChain's MCP adapters keep in `artifact` whatever a result has besides its text. */
function messageReading({ content, artifact, status }: JsonObject): Reading {
  const kept = new Map<unknown, unknown>();
  for (const item of Array.isArray(artifact) ? artifact : [])
    kept.set(member(item, "type"), member(item, "data"));
  const structured = kept.get("mcp_structured_content") ?? member(artifact, "structured_content");
  const reading = partReading(content, undefined, structured);
  const isWhole = typeof content === "string" && kept.has("mcp_meta") && kept.size === (structured ? 2 : 1);
  return {
    forms: reading.forms,
    whole: isWhole ? "mcp" : reading.whole,
    shows: status === "error" ? status : reading.shows,
    stream: streamIn(kept.get("mcp_meta")),
  };
}

/** A function's own value, or what a framework kept of an MCP result: its text, its blocks or its structured content. */
function partReading(part: unknown, spelling: string | undefined, structured?: unknown): Reading {
  const form = canonicalJson(part);
  const text = spelling ?? (typeof part === "string" ? part : JSON.stringify(part));
  const areBlocks = Array.isArray(part) && member(part[0], "type") !== undefined;
  const content = `{"content":${areBlocks ? form : `[{"text":${JSON.stringify(text)},"type":"text"}]`}`;
  const end = structured ? `,"structuredContent":${canonicalJson(structured)}}` : "}";
  const forms = [content + end, `${content},"isError":false${end}`, `${content},"isError":true${end}`, form];
  if (!isObject(part)) {
    const isWhole = typeof part !== "string" || SHORT_LINE.test(part);
    const isError = typeof part === "string" && ERROR_TEXT.test(part);
    return { forms, whole: isWhole ? "text" : undefined, shows: isError ? "error" : undefined };
  }
  forms.push(`${content},"structuredContent":${form}}`);
  return {
    forms,
    whole: Object.keys(part).length > 0 ? "json" : undefined,
    shows: part.error ? "error" : undefined,
  };
}

function streamIn(meta: unknown): string | undefined {
  const stream = member(member(meta, RECEIPT_KEY), "stream");
  return typeof stream === "string" && stream.length <= 64 ? stream : undefined;
}

/** Python's SDK writes a result out with members that were not on the wire. */
function withoutDefaults(result: unknown): unknown[] {
  if (!isObject(result) || !Array.isArray(result.content) || result.isError === undefined) return [];
  const set = (value: JsonObject): JsonObject =>
    Object.fromEntries(Object.entries(value).filter(([name, held]) => held !== null && name !== "meta"));
  const sent = {
    ...set(result),
    content: result.content.map((block) => (isObject(block) ? set(block) : block)),
  };
  return [sent, { ...sent, isError: result.isError || undefined }];
}
