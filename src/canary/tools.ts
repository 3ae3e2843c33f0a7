import { expected, SelloError } from "../error.ts";
import { currentCall } from "../service/mcp/sdk-handlers.ts";
import type { HandlerContext } from "../service/notary.ts";
import { ISSUE_ARGUMENTS, issueRequestOf, VERIFY_ARGUMENTS } from "./arguments.ts";
import { tokenOf } from "./callers.ts";
import type { Canary } from "./open-canary.ts";
import type { Issued } from "./probes.ts";
import { CanaryRefused, invalidArguments } from "./refusal.ts";
import type { Judgement } from "./verdict.ts";

/** An `McpServer` of SDK 1.x or 2.x. */
export interface ToolServer {
  registerTool(name: string, config: never, handler: never): unknown;
}

interface ToolResult {
  content: { type: "text"; text: string }[];
  isError?: true;
}

const ISSUE_TOOL = {
  description:
    "Start a proof of read. Returns the URL of a page: fetch it with GET before expiresAt, and give the sentinel on it to canary_verify.",
  inputSchema: ISSUE_ARGUMENTS,
};
const VERIFY_TOOL = {
  description:
    "Judge the sentinel that you read on a page from canary_issue: READ_VERIFIED, READ_STALE, REPLAY_SUSPECT or HALLUCINATED. Never guess it.",
  inputSchema: VERIFY_ARGUMENTS,
};

/**
 * Adds `canary_issue` and `canary_verify`. Call it before `connect`; on SDK 2.x, inside the server's factory.
 *
 * @example
 * const server = addCanaryTools(new McpServer({ name: "reader", version: "1.0.0" }), canary);
 */
export function addCanaryTools<Server extends ToolServer>(server: Server, canary: Canary): Server {
  if (typeof server?.registerTool !== "function")
    throw new SelloError("sdk-unsupported", "addCanaryTools needs an McpServer, not a low-level Server");
  if (typeof canary?.issue !== "function")
    throw new SelloError("usage", "this needs a canary; pass the result of `await openCanary()`");

  function add<Input>(
    name: string,
    config: { inputSchema: { _output: Input } },
    act: (input: Input, token: string | undefined) => Promise<Issued | Judgement>,
  ): void {
    async function handler(input: Input, context: object): Promise<ToolResult> {
      const call = callOf(context);
      try {
        const answer = await act(input, callerToken(canary, call));
        if (call && "verdict" in answer) call.fields["canary.verdict"] = answer.verdict;
        return resultOf(answer);
      } catch (thrown) {
        if (!(thrown instanceof CanaryRefused)) throw thrown;
        const failure = { code: thrown.wireCode, message: thrown.message };
        return { ...resultOf({ ok: false, failure, timestamp: new Date().toISOString() }), isError: true };
      }
    }
    server.registerTool(name, config as never, handler as never);
  }

  add("canary_issue", ISSUE_TOOL, (input, token) => canary.issue({ ...issueRequestOf(input), token }));
  add("canary_verify", VERIFY_TOOL, ({ session_id: sessionId, sentinel }, token) => {
    if (!sessionId.trim() || !sentinel.trim())
      throw invalidArguments("session_id and sentinel may not be blank");
    return canary.verify({ sessionId, sentinel, token });
  });
  return server;
}

function resultOf(answer: object): ToolResult {
  return { content: [{ type: "text", text: JSON.stringify(answer) }] };
}

/** Undefined on a server without `notarize`. */
function callOf(context: object): HandlerContext | undefined {
  try {
    return currentCall(context);
  } catch (thrown) {
    return void expected(thrown);
  }
}

/** With a notary on one side only, fetches would go without receipts and tokens would share their sessions. */
function callerToken(canary: Canary, call: HandlerContext | undefined): string | undefined {
  if (!canary.notary && !call) return undefined;
  const token = canary.notary && call && tokenOf(call.claims);
  if (token) return token;
  const mend = "its author must call openCanary({ notary }) and notarize(server, canary.notary)";
  throw new CanaryRefused(
    500,
    "canary-unavailable",
    `this server and its canary do not share a notary; ${mend}`,
  );
}
