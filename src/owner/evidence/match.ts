import { toHex } from "../../crypto/bytes.ts";
import { hasErrorCode } from "../../io/files.ts";
import { isObject, type JsonObject, repeatedName } from "../../json.ts";
import { hashAction } from "../../receipt/action-hash.ts";
import { hashRequest, hashResponse } from "../../service/http/hashes.ts";
import { inputOf, outputOf } from "../../service/mcp/action.ts";
import type { Answer } from "../../service/mcp/message.ts";

export type Side = "input" | "output";

/** What is known of a call besides the file. */
export interface MatchContext {
  /** Says whose rules apply. An adapter's rules leave parts out, so they are never tried on another's receipt. */
  actionType?: string;
  /** For HTTP: the method, a space, and the path with its query. By default, what the action type has. */
  request?: string;
  /** For HTTP: the response's status. */
  httpStatus?: number;
}

export interface Readings {
  /** Each hash, in hex, that a service would record for the file, with how it is then read. None is the zero hash. */
  hashes: Map<string, string>;
  /** What bears on the answer, such as why a rule could not be tried. */
  remarks: string[];
}

type Reading = [how: string, value: unknown];

/** The ways in which a file could be a call's input or output. */
export async function readingsOf(file: Uint8Array, side: Side, context: MatchContext): Promise<Readings> {
  const { actionType = "" } = context;
  const remarks: string[] = [];
  const readings: Reading[] = [["as raw bytes", file]];
  const text = decode(file);
  const parsed = text === undefined ? undefined : parse(text, remarks);
  if (parsed) {
    const { json } = parsed;
    readings.push(["as JSON", json]);
    if (actionType.startsWith("mcp.")) readings.push(...mcpReadings(json, side, actionType));
    if (actionType.startsWith("a2a."))
      readings.push(...(await a2aReadings(json, side, actionType.slice(4), remarks)));
  } else if (text !== undefined) {
    readings.push(
      ["as a string", text],
      ["as a string, without its last line ending", text.replace(/\r?\n$/, "")],
    );
  }
  // Of two readings with one hash, the plainer is told.
  const hashes = new Map(readings.toReversed().map(([how, value]) => [toHex(hashAction(value)), how]));

  const isHttp = actionType.startsWith("http.");
  const { request = isHttp ? actionType.slice(5) : undefined, httpStatus = isHttp ? 200 : undefined } =
    context;
  if (side === "input" && request) {
    const [method = "", url = "/"] = request.trim().split(/\s+/);
    hashes.set(toHex(await hashRequest({ method, url, body: file })), `as the body of ${method} ${url}`);
  } else if (side === "output" && httpStatus) {
    const hash = await hashResponse({ status: httpStatus, body: file });
    hashes.set(toHex(hash), `as the body of a response with status ${httpStatus}`);
  }
  return { hashes, remarks };
}

function decode(file: Uint8Array): string | undefined {
  try {
    return new TextDecoder(file[0] === 0xff && file[1] === 0xfe ? "utf-16le" : "utf-8", {
      fatal: true,
    }).decode(file);
  } catch {
    return undefined;
  }
}

/** JSON in which a person could read one value and the hash cover another is not taken as JSON. */
function parse(text: string, remarks: string[]): { json: unknown } | undefined {
  let json: unknown;
  let largest = 0;
  try {
    json = JSON.parse(text, (_, value) => {
      if (typeof value === "number") largest = Math.max(largest, Math.abs(value));
      return value;
    });
  } catch {
    if (/^\s*[[{]/.test(text)) remarks.push("it is not valid JSON");
    return undefined;
  }
  const repeated = repeatedName(text);
  if (repeated !== undefined || largest === Infinity) {
    const flaw =
      repeated === undefined
        ? "a number out of range"
        : `the member ${JSON.stringify(repeated.slice(0, 80))} twice`;
    remarks.push(`it has ${flaw}, so it was not read as JSON`);
    return undefined;
  }
  if (largest > Number.MAX_SAFE_INTEGER)
    remarks.push("the hash of JSON covers only the first 15 digits or so of a long number");
  return { json };
}

/** What the MCP adapter would hash, for each thing that the JSON could be. */
export function mcpReadings(json: unknown, side: Side, actionType: string): Reading[] {
  if (!isObject(json)) return [];
  if (side === "output") {
    const answer = json.jsonrpc ? (json as Answer) : { result: json };
    if (answer.result === undefined && !answer.error) return [];
    return [
      [`as an MCP ${json.jsonrpc ? "response" : "result"}, whose _meta is not covered`, outputOf(answer)],
    ];
  }
  const [, label = "", name] = /^mcp\.([^.]*)(?:\.(.*))?$/s.exec(actionType) ?? [];
  // A task's outcome has the input of the call that started it.
  const method =
    label === "tasks/result" ? "tools/call" : label.replaceAll("%2E", ".").replaceAll("%25", "%");
  const readings: Reading[] = [
    [`as the params of ${method}, whose _meta is not covered`, inputOf({ method, params: json })],
  ];
  if (name !== undefined)
    readings.push([`as the arguments of ${name}`, inputOf({ method, params: { name, arguments: json } })]);
  if (typeof json.method === "string" && (json.params === undefined || isObject(json.params)))
    readings.push([
      "as an MCP request, whose id and _meta are not covered",
      inputOf({ method: json.method, params: json.params }),
    ]);
  return readings;
}

async function a2aReadings(json: unknown, side: Side, method: string, remarks: string[]): Promise<Reading[]> {
  if (side === "output") {
    const unwrap = (message: unknown): unknown => {
      if (!isObject(message) || !message.jsonrpc) return message;
      return message.error ? { error: { message: (message.error as JsonObject).message } } : message.result;
    };
    return [
      Array.isArray(json) ? ["as an A2A stream", json.map(unwrap)] : ["as an A2A response", unwrap(json)],
    ];
  }
  if (!isObject(json)) return [];
  const params = json.method === method ? (json.params ?? {}) : json;
  const readings: Reading[] = [[`as a request for ${method}`, { method, params }]];
  try {
    const { METHODS } = await import("../../service/a2a/methods.ts");
    const codec: { toJSON(value: unknown): unknown; fromJSON(json: unknown): unknown } | undefined =
      Object.values(METHODS).find(({ name }) => name === method)?.params;
    const seen = codec?.toJSON(codec.fromJSON(params));
    // The SDK reads any unrelated object as a request with no params.
    if (isObject(seen) && (json.method === method || Object.keys(seen).length > 0))
      readings.push([
        `as a request for ${method}, whose defaults and unknown members are not covered`,
        { method, params: seen },
      ]);
  } catch (thrown) {
    remarks.push(
      hasErrorCode(thrown, "ERR_MODULE_NOT_FOUND")
        ? "without @a2a-js/sdk installed, a request matches only if it spells out no default value"
        : `the A2A SDK does not read it as a request for ${method}`,
    );
  }
  return readings;
}
