import { discoverOAuthProtectedResourceMetadata } from "@modelcontextprotocol/sdk/client/auth.js";
import { expect, test } from "vitest";
import { servedLog } from "../support/logs.ts";
import { testDirectory } from "../support/notaries.ts";
import { startSello } from "../support/processes.ts";
import { bearer, post, serve, toolCall } from "./servers.ts";

test("with --iss, an OAuth client finds the issuer, and another tenant's token runs nothing", async () => {
  const [iss, resource] = ["https://auth.example/ours", "https://tools.example/mcp"];
  const { dir, issue } = await testDirectory(await servedLog());
  let calls = 0;
  const upstream = await serve((_, res) => {
    calls++;
    res.setHeader("content-type", "application/json").end('{"jsonrpc":"2.0","id":1,"result":{}}');
  });
  const proxy = startSello(["proxy", "--upstream", upstream.url, "--port", "0", "--dir", dir, "--iss", iss], {
    env: { SELLO_AUDIENCE: resource },
  });
  const [, url] = await proxy.printed(/listening on (\S+)\n/);
  const metadata = await discoverOAuthProtectedResourceMetadata(new URL("/mcp", url));
  expect(metadata).toEqual({ resource, authorization_servers: [iss] });

  const statusWith = async (claims: Record<string, string>) =>
    (await post(url, toolCall(1, "a"), { headers: bearer(issue({ claims })) })).status;
  expect(await statusWith({ iss: "https://auth.example/theirs" })).toBe(401);
  expect(await statusWith({})).toBe(401);
  expect(await statusWith({ iss, aud: resource })).toBe(200);
  expect(calls).toBe(1);
});
