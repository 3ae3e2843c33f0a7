import { createRequire } from "node:module";
import type { Canary } from "../../src/canary/open-canary.ts";
import { addCanaryTools } from "../../src/canary/tools.ts";
import { SelloError } from "../../src/error.ts";
import { hasErrorCode } from "../../src/io/files.ts";
import { notarize } from "../../src/service/mcp/notarize.ts";

/** An MCP server that has only the canary's tools. */
interface CanaryMcp {
  fetch(request: Request): Promise<Response>;
  serveStdio(): void;
  close(): Promise<void>;
}

/** The SDK is an optional peer, so it is loaded only when it is asked for, and before any store is made. */
export async function loadMcp(canaryOf: () => Canary): Promise<CanaryMcp> {
  const { createMcpHandler, McpServer } = await import("@modelcontextprotocol/server").catch((thrown) => {
    if (!hasErrorCode(thrown, "ERR_MODULE_NOT_FOUND")) throw thrown;
    throw new SelloError(
      "usage",
      '--mcp and --stdio need the MCP SDK; run "npm install @modelcontextprotocol/server"',
    );
  });
  const { serveStdio } = await import("@modelcontextprotocol/server/stdio");
  const { version } = createRequire(import.meta.url)("sello-receipts/package.json");

  function makeServer(): InstanceType<typeof McpServer> {
    const canary = canaryOf();
    const server = addCanaryTools(new McpServer({ name: "sello-canary", version }), canary);
    return canary.notary ? notarize(server, canary.notary) : server;
  }

  const http = createMcpHandler(makeServer);
  let stdio: ReturnType<typeof serveStdio> | undefined;
  return {
    fetch: (request) => http.fetch(request),
    serveStdio() {
      stdio = serveStdio(makeServer);
    },
    async close() {
      await stdio?.close();
      await http.close();
    },
  };
}
