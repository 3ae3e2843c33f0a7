import { SelloError } from "../error.ts";
import { recordedCallOf } from "../service/mcp/sdk-handlers.ts";
import type { Notary } from "../service/notary.ts";
import { ISSUE_ARGUMENTS, issueRequestOf, VERIFY_ARGUMENTS } from "./arguments.ts";
import { defaultCanary } from "./default-canary.ts";
import type { Canary } from "./open-canary.ts";
import type { Issued } from "./probes.ts";
import { CanaryRefused, invalidArguments } from "./refusal.ts";
import type { Judgement } from "./verdict.ts";

/** An `McpServer` of SDK 1.x or 2.x. */
interface ToolServer {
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
 * @param canary By default, one with the default settings and the server's notary, opened at the first call.
 * @example
 * addCanaryTools(notarize(new McpServer({ name: "reader", version: "1.0.0" }), notary));
 */
export function addCanaryTools<Server extends ToolServer>(server: Server, canary?: Canary): Server {
  if (typeof server?.registerTool !== "function")
    throw new SelloError("sdk-unsupported", "addCanaryTools needs an McpServer, not a low-level Server");
  if (canary !== undefined && typeof canary?.issue !== "function")
    throw new SelloError("usage", "this needs a canary; pass the result of `await openCanary()`");

  function add<Input>(
    name: string,
    config: { inputSchema: { _output: Input } },
    act: (canary: Canary, input: Input, token: string | undefined) => Promise<Issued | Judgement>,
  ): void {
    async function handler(input: Input, context: object): Promise<ToolResult> {
      const call = recordedCallOf(context);
      const { notary, token } = call?.authority ?? {};
      try {
        const answer = await act(await canaryFor(notary, canary), input, token);
        if (call && "verdict" in answer) call.context.fields["canary.verdict"] = answer.verdict;
        return resultOf(answer);
      } catch (thrown) {
        if (!(thrown instanceof CanaryRefused)) throw thrown;
        const failure = { code: thrown.wireCode, message: thrown.message };
        return { ...resultOf({ ok: false, failure, timestamp: new Date().toISOString() }), isError: true };
      }
    }
    server.registerTool(name, config as never, handler as never);
  }

  add("canary_issue", ISSUE_TOOL, ({ issue }, input, token) => issue({ ...issueRequestOf(input), token }));
  add("canary_verify", VERIFY_TOOL, ({ verify }, { session_id: sessionId, sentinel }, token) => {
    if (!sessionId.trim() || !sentinel.trim())
      throw invalidArguments("session_id and sentinel may not be blank");
    return verify({ sessionId, sentinel, token });
  });
  return server;
}

function resultOf(answer: object): ToolResult {
  return { content: [{ type: "text", text: JSON.stringify(answer) }] };
}

/** With a notary on one side only, fetches would go without receipts and tokens would share their sessions. */
async function canaryFor(notary: Notary | undefined, given: Canary | undefined): Promise<Canary> {
  if (!given) return defaultCanary(notary);
  if (Boolean(notary) === Boolean(given.notary)) return given;
  const missing = notary ? "openCanary({ notary })" : "notarize(server, notary)";
  const message = `only one of this server and its canary has a notary; its author must call ${missing}`;
  throw new CanaryRefused(503, "canary-unavailable", message);
}
