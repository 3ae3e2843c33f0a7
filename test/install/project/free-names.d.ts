// What the docs' fragments use without declaring it. A snippet's own declaration of a name hides the one here.

import type * as http from "node:http";
import type * as a2aClient from "@a2a-js/sdk/client";
import type * as a2a from "@a2a-js/sdk/server";
import type * as a2aExpress from "@a2a-js/sdk/server/express";
import type * as mcpClient from "@modelcontextprotocol/client";
import type * as mcp from "@modelcontextprotocol/server";
import type expressModule from "express";
import type { Hono } from "hono";
import type * as sello from "sello-receipts";
import type * as selloA2a from "sello-receipts/a2a";
import type * as selloCanary from "sello-receipts/canary";
import type * as selloHttp from "sello-receipts/http";
import type * as selloMcp from "sello-receipts/mcp";
import type { z } from "zod";

declare global {
  // Ours, which an earlier block of the page imported or made.
  const openNotary: typeof sello.openNotary;
  const Denied: typeof sello.Denied;
  const notarize: typeof selloMcp.notarize & typeof selloA2a.notarize;
  const currentCall: typeof selloMcp.currentCall;
  const callOf: typeof selloHttp.callOf;
  const notarizeNode: typeof selloHttp.notarizeNode;
  const answerDenied: typeof selloHttp.answerDenied;
  const openCanary: typeof selloCanary.openCanary;
  const addCanaryTools: typeof selloCanary.addCanaryTools;
  const notary: sello.Notary;
  const event: sello.Report["events"][number];
  const registry: sello.Registry;
  const policy: sello.Policy;

  // MCP and A2A.
  const server: mcp.McpServer;
  const transport: mcp.Transport;
  const client: mcpClient.Client & a2aClient.Client;
  const params: { name: string; arguments: Record<string, unknown> };
  const inputSchema: z.ZodObject<{ order: z.ZodNumber; amount: z.ZodNumber }>;
  const listOrders: () => Promise<mcp.CallToolResult>;
  const DefaultRequestHandler: typeof a2a.DefaultRequestHandler;
  const jsonRpcHandler: typeof a2aExpress.jsonRpcHandler;
  const userBuilder: a2aExpress.UserBuilder;
  const card: ConstructorParameters<typeof a2a.DefaultRequestHandler>[0];
  const taskStore: a2a.TaskStore;
  const executor: a2a.AgentExecutor;
  const requestContext: a2a.RequestContext;
  const options: a2aClient.RequestOptions;
  const message: unknown;

  // HTTP.
  const express: typeof expressModule;
  namespace express {
    type Request = expressModule.Request;
  }
  const app: expressModule.Express & Pick<Hono, "use">;
  const createServer: typeof http.createServer;
  const handler: http.RequestListener & a2a.A2ARequestHandler;
  const headers: Record<string, string>;
  const url: string;

  // The reader's own.
  const token: string;
  const tokens: string[];
  const traceparent: string;
  const signal: AbortSignal;
  const input: unknown;
  const act: (input: unknown) => Promise<unknown>;
  const pay: (order: number, cents: number) => Promise<unknown>;
}
