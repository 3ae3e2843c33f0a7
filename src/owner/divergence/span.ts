import { SelloError } from "../../error.ts";
import { actionTypeOf, kindOf } from "../../service/mcp/action.ts";
import { readOutput } from "./output.ts";
import { isToolCall, type Payload, readInput } from "./payload.ts";

/** Longer names and ids are cut, since no receipt can hold one. */
const MAX_TEXT_LENGTH = 1024;
/** The end of the year 9999. */
const LATEST_MS = 253_402_300_799_999;
/** Failures that the caller can suffer while the service succeeds. The numbers are the MCP SDKs' codes for them. */
const NO_ANSWER =
  /time.?out|timed out|deadline|cancel|abort|connect|closed|socket|network|fetch|\bE(CONN|PIPE)|-3200[01]\b|\b50[234]\b/i;

/** A span, a Langfuse observation or a LangSmith run. Times are Unix milliseconds. */
export interface Span {
  traceId: string;
  spanId: string;
  parentId: string;
  start: number;
  end: number;
  kind?: "client" | "server";
  /** Whether it comes from a product's query or export, which can pick some traces and leave others. */
  isPicked?: boolean;
  /** Set if it tells of a call that a service could have given a receipt for. */
  claim?: Claim;
}

export interface Claim {
  /** A tool's name or, for another MCP method, the action type. */
  name: string;
  /** Whether it describes an MCP request itself, and not a framework's tool around one. */
  isMcp: boolean;
  /** Whether the format leaves open that it is no tool at all. */
  isTentative?: boolean;
  /** The address or name of the other side. */
  peer?: string;
  /**
   * `tool-error`: the service answered with an error. `no-answer`: a timeout or the like.
   * `failed`: any other failure. Undefined while the span has not ended.
   */
  status?: "success" | "tool-error" | "no-answer" | "failed";
  input?: Payload;
  output?: Payload;
}

/** What a format says of a span outside its attributes. */
export interface Facts {
  name: unknown;
  hasEnded: boolean;
  /** Set, if only to "", for a span that failed. */
  error?: string;
  /** Whether the format itself marks it as a tool. */
  tool?: "yes" | "maybe";
  input?: unknown;
  output?: unknown;
}

/** Reads the OpenTelemetry GenAI and MCP conventions, and OpenInference's. */
export function claimOf(attribute: (key: string) => unknown, facts: Facts): Claim | undefined {
  const text = (key: string): string => textOf(attribute(key));
  const method = text("mcp.method.name");
  const isTool =
    facts.tool === "yes" ||
    text("gen_ai.operation.name") === "execute_tool" ||
    text("openinference.span.kind").toUpperCase() === "TOOL";
  if (method ? kindOf(method) !== "action" : !isTool && !facts.tool) return undefined;

  const target = (
    text("gen_ai.tool.name") ||
    text("gen_ai.prompt.name") ||
    text("tool.name") ||
    textOf(facts.name).replace(/^(execute_tool|tools\/call|prompts\/get) /, "")
  ).replace(/^mcp__.+?__/, "");
  const name = isToolCall(method) ? target : actionTypeOf({ method, params: { name: target } });
  const input = attribute("gen_ai.tool.call.arguments") ?? attribute("input.value") ?? facts.input;
  const output = attribute("gen_ai.tool.call.result") ?? attribute("output.value") ?? facts.output;
  const [address, port] = [text("server.address"), text("server.port")];
  return {
    name,
    isMcp: method !== "",
    isTentative: !method && !isTool,
    peer: text("peer.service") || (address && port ? `${address}:${port}` : address) || undefined,
    status: facts.hasEnded
      ? statusOf(text("error.type") || text("rpc.response.status_code"), facts.error)
      : undefined,
    input: readInput(input, name, method),
    output: readOutput(output),
  };
}

function statusOf(type: string, error: string | undefined): Claim["status"] {
  if (!type && error === undefined) return "success";
  if (type === "tool_error") return "tool-error";
  return NO_ANSWER.test(`${type} ${error}`) ? "no-answer" : "failed";
}

/** What a name could be without a prefix, longest first: frameworks put a server's name before its tools'. */
export function unprefixed(name: string): string[] {
  return Array.from(name.slice(0, 128).matchAll(/[_.:/-]+/g), ({ index, 0: mark }) =>
    name.slice(index + mark.length),
  );
}

/** Before Langfuse had the type TOOL, and in much code since, a tool is a plain span. */
export function langfuseFacts(
  read: (name: "type" | "level" | "input" | "output" | "status_message") => unknown,
): Omit<Facts, "name" | "hasEnded"> {
  const type = textOf(read("type")).toUpperCase();
  return {
    tool: type === "TOOL" ? "yes" : type === "SPAN" ? "maybe" : undefined,
    error: textOf(read("level")).toUpperCase() === "ERROR" ? textOf(read("status_message")) : undefined,
    input: read("input"),
    output: read("output"),
  };
}

export function textOf(value: unknown): string {
  if (typeof value === "number") return String(value);
  return typeof value === "string" ? value.slice(0, MAX_TEXT_LENGTH) : "";
}

export function checkedTime(ms: number, field: string, given: unknown): number {
  if (ms > 0 && ms <= LATEST_MS) return Math.floor(ms);
  const found =
    given === undefined || given === null ? "missing" : JSON.stringify(textOf(given).slice(0, 40));
  throw malformed(`a span's ${field} is ${found}, and must be a time`);
}

export function malformed(message: string): SelloError {
  return new SelloError("trace-malformed", message);
}

/** The items of a member that may be left out. */
export function listOf(value: unknown, field: string): unknown[] {
  if (value === undefined || value === null) return [];
  if (Array.isArray(value)) return value;
  throw malformed(`${field} is not a list`);
}
