import { toHex } from "../../crypto/bytes.ts";
import { expected } from "../../error.ts";
import { repeatedName } from "../../identity/registry.ts";
import { hashAction } from "../../receipt/action-hash.ts";
import { isObject, type JsonObject, member } from "../../service/mcp/message.ts";
import { mcpReadings } from "../evidence/match.ts";

/** What tracers leave where they cut or mask something. */
const CUT = /truncated|redacted|masked|\[filtered\]|\*\*\*|(\.\.\.|…)\\*"|@@@langfuseMedia/i;
/** Members of a LangChain message, which has a `content` too. */
const MESSAGE_MEMBERS = ["tool_call_id", "artifact", "type"];

/** An input or output as a trace gives it. Only its hashes are kept. */
export interface Payload {
  /** Each hash that a receipt could hold for it. */
  hashes: string[];
  /**
   * What it is the whole of, so that another hash means other contents. `json`: a function's
   * input or output. `mcp`: that, or an MCP request's or result's. Undefined if it may be a part.
   */
  whole?: "mcp" | "json";
  /** Set for an MCP result that is no error. */
  showsSuccess?: boolean;
}

type Readings = [values: unknown[], whole: Payload["whole"], showsSuccess?: boolean];

/** Hashing is most of the time that a large trace takes, so no reading is made that no receipt could have. */
export function readInput(given: unknown, actionType: string, isMcp: boolean): Payload | undefined {
  return read(given, (value) => {
    const named = argumentsIn(unwrapped(value, ["input"]));
    const readings: unknown[] = [];
    for (const json of named === value ? [value] : [value, named]) {
      const all = mcpReadings(json, "input", actionType);
      // The first takes it for the params, and a tool's have its name.
      const isParams = all.length === 1 || member(json, "name") !== undefined;
      for (const [, reading] of isParams ? all : all.slice(1)) readings.push(reading);
      if (!isMcp && json !== undefined) readings.push(json);
    }
    if (!isObject(named)) return [readings, undefined];
    if (Object.keys(named).length > 0) return [readings, "mcp"];
    // Tracers write {} both for a call with no arguments and for arguments that they hide.
    const [bare] = mcpReadings({ name: actionType.split(".").slice(2).join(".") }, "input", actionType);
    return [[...readings, bare?.[1]], undefined];
  });
}

export function readOutput(given: unknown, actionType: string): Payload | undefined {
  return read(given, (value) => {
    const inner = unwrapped(value, ["output", "outputs"]);
    const content = member(inner, "content");
    const isMessage =
      content !== undefined && MESSAGE_MEMBERS.some((name) => member(inner, name) !== undefined);
    const readings: unknown[] = inner === value ? [] : [value];
    if (isObject(inner) && !isMessage && (Array.isArray(content) || inner.jsonrpc)) {
      for (const [, result] of mcpReadings(inner, "output", actionType))
        readings.push(result, ...withoutDefaults(result));
      return [readings, "mcp", Array.isArray(content) && !inner.isError];
    }
    // Frameworks keep only a result's text or blocks. That can show it to be the same, but never to differ.
    const part = isMessage ? content : inner;
    const spelled = part === value && typeof given === "string" ? given : part;
    const text = typeof spelled === "string" ? spelled : JSON.stringify(spelled);
    const blocks = Array.isArray(part) && member(part[0], "type") ? part : [{ type: "text", text }];
    readings.push(
      part,
      { content: blocks },
      { content: blocks, isError: false },
      { content: blocks, isError: true },
    );
    if (isObject(part)) readings.push({ content: blocks, structuredContent: part });
    return [readings, isObject(part) && Object.keys(part).length > 0 ? "json" : undefined];
  });
}

function read(given: unknown, readingsOf: (value: unknown) => Readings): Payload | undefined {
  if (given === undefined || given === null || given === "") return undefined;
  try {
    const [readings, whole, showsSuccess] = readingsOf(parsed(given));
    const isCut = whole && CUT.test(typeof given === "string" ? given : JSON.stringify(given));
    return {
      hashes: readings.map((reading) => toHex(hashAction(reading))),
      whole: isCut ? undefined : whole,
      showsSuccess,
    };
  } catch (thrown) {
    // It nests too deep for the stack or for a hash, so no service could have hashed it either.
    if (!(thrown instanceof RangeError)) expected(thrown);
    return { hashes: [] };
  }
}

/** The value of text that is JSON. With a repeated member, a person could read one value and the hash cover another. */
function parsed(value: unknown): unknown {
  if (typeof value !== "string" || !/^\s*[[{"]/.test(value)) return value;
  try {
    const json: unknown = JSON.parse(value);
    return repeatedName(value) === undefined ? json : value;
  } catch {
    return value;
  }
}

/** LangSmith keeps only objects, and puts anything else under one name. */
function unwrapped(value: unknown, names: string[]): unknown {
  const name = names.find((each) => member(value, each) !== undefined);
  return name && Object.keys(value as JsonObject).length === 1 ? parsed(member(value, name)) : value;
}

/** Langfuse records a Python call's `args` and `kwargs`, and LangChain the model's whole tool call. */
function argumentsIn(value: unknown): unknown {
  if (!isObject(value)) return value;
  const { args, kwargs, type } = value;
  if (Array.isArray(args) && isObject(kwargs)) return args.length === 0 ? kwargs : undefined;
  return type === "tool_call" ? args : value;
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
