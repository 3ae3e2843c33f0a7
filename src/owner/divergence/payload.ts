import { hash } from "node:crypto";
import { expected } from "../../error.ts";
import { isObject, type JsonObject, member, repeatedName } from "../../json.ts";
import { canonicalJson } from "../../receipt/action-hash.ts";
import { mcpReadings } from "../evidence/match.ts";

export const TOOL_CALL = "mcp.tools/call.";

/** What tracers leave where they cut or mask something. */
const CUT = /truncated|redacted|masked|\[filtered\]|\*\*\*|(\.\.\.|…)(\\*"|$)|@@@langfuseMedia/i;

/** An input or output as a trace gives it. Only its hashes are kept. */
export interface Payload {
  /** Each hash that a receipt could hold for it. */
  hashes: string[];
  /**
   * What it is the whole of, so that another hash means other contents. `json`: a function's input or
   * output. `mcp`: that, or an MCP request's or result's. `text`: a result's text, which need not be all
   * of the result. Undefined if it may be a part.
   */
  whole?: "mcp" | "json" | "text";
  /** What a result itself says of the call's end. */
  shows?: "success" | "error";
  /** The `sello.stream` in which a result says that its receipt is. */
  stream?: string;
}

/** A payload before it is hashed: `forms` has the canonical JSON of each value that a service could have seen. */
export type Reading = Omit<Payload, "hashes"> & { forms: string[] };

/**
 * @param name A tool's or, for another MCP method, the action type.
 * @param method "" for a framework's tool, which may be an MCP tool or a function.
 */
export function readInput(given: unknown, name: string, method: string): Payload | undefined {
  const tool = isToolCall(method) ? name : undefined;
  return readPayload(given, (value) => {
    const inner = unwrapped(value, ["input"]);
    const named = argumentsIn(inner === value ? value : parsed(inner));
    const forms: string[] = [];
    for (const json of named === value || named === undefined ? [value] : [value, named]) {
      const form = canonicalJson(json);
      // Only with one of these could it be more than a tool's arguments: the params, or the whole request.
      if (tool === undefined || member(json, "name") !== undefined || member(json, "method") !== undefined)
        forms.push(
          ...mcpReadings(json, "input", tool === undefined ? name : TOOL_CALL + tool).map(([, each]) =>
            canonicalJson(each),
          ),
        );
      else forms.push(toolCallForm(tool, `"arguments":${form},`));
      if (!method) forms.push(form);
    }
    if (!isObject(named)) return { forms };
    if (Object.keys(named).length > 0) return { forms, whole: "mcp" };
    // Tracers write {} both for a call with no arguments and for arguments that they hide.
    return { forms: tool === undefined ? forms : [...forms, toolCallForm(tool, "")] };
  });
}

export function isToolCall(method: string): boolean {
  return method === "" || method === "tools/call";
}

/** The canonical JSON of `inputOf`, around arguments that are canonical already: ordering them twice is slow. */
function toolCallForm(tool: string, argumentsMember: string): string {
  return `{"method":"tools/call","params":{${argumentsMember}"name":${JSON.stringify(tool)}}}`;
}

export function readPayload(given: unknown, read: (value: unknown) => Reading): Payload | undefined {
  if (given === undefined || given === null || given === "") return undefined;
  try {
    const { forms, whole, shows, stream } = read(parsed(given));
    const isCut = whole && CUT.test(typeof given === "string" ? given : JSON.stringify(given));
    const hashes = forms.map((form) => hash("sha256", form));
    return { hashes, whole: isCut ? undefined : whole, shows, stream };
  } catch (thrown) {
    // It nests too deep for the stack or for a hash, so no service could have hashed it either.
    if (!(thrown instanceof RangeError)) expected(thrown);
    return { hashes: [] };
  }
}

/** The value of text that is JSON. With a repeated member, a person could read one value and the hash cover another. */
export function parsed(value: unknown): unknown {
  if (typeof value !== "string" || !/^\s*[[{"]/.test(value)) return value;
  try {
    const json: unknown = JSON.parse(value);
    // Each member has a colon, so the slow search is needed only if some colon is left over.
    let colons = 0;
    for (let at = value.indexOf(":"); at >= 0; at = value.indexOf(":", at + 1)) colons++;
    return colons === membersIn(json) || repeatedName(value) === undefined ? json : value;
  } catch {
    return value;
  }
}

function membersIn(json: unknown): number {
  if (typeof json !== "object" || json === null) return 0;
  const values = Array.isArray(json) ? json : Object.values(json);
  let count = values === json ? 0 : values.length;
  for (const value of values) count += membersIn(value);
  return count;
}

/** LangSmith keeps only objects, and puts anything else under one name. */
export function unwrapped(value: unknown, names: string[]): unknown {
  const name = names.find((each) => member(value, each) !== undefined);
  return name && Object.keys(value as JsonObject).length === 1 ? member(value, name) : value;
}

/** Langfuse records a Python call's `args` and `kwargs`, and LangChain the model's whole tool call. */
function argumentsIn(value: unknown): unknown {
  if (!isObject(value)) return value;
  const { args, kwargs, type } = value;
  if (Array.isArray(args) && isObject(kwargs)) return args.length === 0 ? kwargs : undefined;
  return type === "tool_call" ? args : value;
}
