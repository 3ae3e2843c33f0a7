import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { InMemoryTransport } from "@modelcontextprotocol/sdk/inMemory.js";
import { McpServer as Server1 } from "@modelcontextprotocol/sdk/server/mcp.js";
import { McpServer as Server2 } from "@modelcontextprotocol/server";
import { addCanaryTools, type Canary } from "sello-receipts/canary";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { notarize, TOKEN_KEY } from "../../src/service/mcp/index.ts";
import { connectClient, type Either, INFO, listenerFor, SETUPS, type Setup, serve } from "../mcp/servers.ts";
import { testNotary } from "../support/notaries.ts";
import { tempDir } from "../support/temp-dir.ts";
import { BUCKET_MS, FIRST_BUCKET, read, testCanary, toolJson } from "./probing.ts";

/** Serves the tools, and gives the means to connect a real client under a token. */
async function offer(setup: Setup, canary: Canary | undefined, notary = canary?.notary) {
  const { url } = await serve(
    listenerFor(setup, () => {
      const server =
        setup.major === 1
          ? addCanaryTools(new Server1(INFO), canary)
          : addCanaryTools(new Server2(INFO), canary);
      return notary ? notarize(server, notary) : server;
    }),
  );
  return async (token?: string) => {
    const { client, callTool } = await connectClient(setup, url, token);
    const tool = (name: string) => async (input: object) =>
      toolJson(await callTool({ name, arguments: input }));
    return { client, callTool, issue: tool("canary_issue"), verify: tool("canary_verify") };
  };
}

test.each(SETUPS)(
  "a real client obtains each of the four verdicts, and so does the owner: $name",
  async (setup) => {
    const { notary, token, issue, receipts } = await testNotary();
    const { canary, clock } = await testCanary({ notary });
    const connect = await offer(setup, canary);
    const [agent, other] = [await connect(token), await connect(issue())];
    const issued = await agent.issue({});
    expect(Object.keys(issued)).toEqual(["ok", "url", "sessionId", "expiresAt", "bucket"]);
    const claim = { session_id: issued.sessionId, sentinel: await read(issued.url) };

    expect(await agent.verify(claim)).toEqual({
      ok: true,
      verdict: "READ_VERIFIED",
      bucket: FIRST_BUCKET,
      reason: expect.any(String),
      sessionId: issued.sessionId,
      currentBucket: FIRST_BUCKET,
      matchedBucket: FIRST_BUCKET,
      bucketDistance: 0,
    });
    expect(await agent.verify({ ...claim, sentinel: "A".repeat(43) })).toMatchObject({
      ok: false,
      verdict: "HALLUCINATED",
      bucket: null,
    });
    expect(await other.verify(claim)).toMatchObject({ ok: false, verdict: "REPLAY_SUSPECT" });
    clock.time += 2 * BUCKET_MS;
    expect(await agent.verify(claim)).toMatchObject({ ok: true, verdict: "READ_STALE", bucketDistance: 2 });

    const rows = await receipts();
    const verdictsIn = (prefix: string) =>
      rows.flatMap((row) => (row.actionType.startsWith(prefix) ? row.fields["canary.verdict"] : [])).sort();
    const all = ["HALLUCINATED", "READ_STALE", "READ_VERIFIED", "REPLAY_SUSPECT"];
    expect([verdictsIn("canary.verdict."), verdictsIn("mcp.tools/call.canary_verify")]).toEqual([all, all]);
    expect((await receipts([token])).filter((row) => row.actionType === "canary.fetch")).toHaveLength(1);
  },
);

describe.each([1, 2] as const)("on SDK %i.x", (major) => {
  const setup = { major, stateful: false };
  const failure = (code: string) => ({
    ok: false,
    failure: { code, message: expect.any(String) },
    timestamp: expect.stringMatching(/^\d{4}-.*Z$/),
  });

  test("the tools work with no notary, and have Occam's parameters and failures", async () => {
    const agent = await (await offer(setup, (await testCanary()).canary))();
    const { tools } = await agent.client.listTools();
    expect(
      tools.map(({ name, inputSchema }: Either) => [
        name,
        Object.keys(inputSchema.properties),
        inputSchema.required,
      ]),
    ).toEqual([
      ["canary_issue", ["session_id", "ttl_seconds"], undefined],
      ["canary_verify", ["session_id", "sentinel"], ["session_id", "sentinel"]],
    ]);
    const { url, sessionId } = await agent.issue({ session_id: " ", ttl_seconds: null });
    const claim = { session_id: ` ${sessionId} `, sentinel: `\`${await read(url)}\`` };
    expect(await agent.verify(claim)).toMatchObject({ verdict: "READ_VERIFIED", sessionId });
    expect(await agent.verify({ ...claim, session_id: "a b" })).toMatchObject({ verdict: "HALLUCINATED" });
    for (const blank of [{ session_id: "" }, { sentinel: " \n" }])
      expect(await agent.verify({ ...claim, ...blank })).toEqual(failure("invalid_arguments"));
    for (const wrong of [{ session_id: "a b" }, { ttl_seconds: 86_401 }])
      expect(await agent.issue(wrong)).toEqual(failure("invalid_arguments"));
    expect(toolJson(await agent.callTool({ name: "canary_issue" }))).toMatchObject({ ok: true });
  });

  test("both tools are limited for each token, and a new id buys no new allowance", async () => {
    const { notary, token, issue } = await testNotary();
    const { canary, clock } = await testCanary({ notary, rateLimit: 2 });
    const connect = await offer(setup, canary);
    const [agent, other] = [await connect(token), await connect(issue())];
    const { url, sessionId } = await agent.issue({});
    await agent.issue({});
    expect(await agent.issue({})).toEqual(failure("rate_limited"));
    const guess = (session_id: string) => ({ session_id, sentinel: "guess" });
    for (const id of ["a", "b"]) expect((await agent.verify(guess(id))).verdict).toBe("HALLUCINATED");
    expect(await agent.verify(guess("c"))).toEqual(failure("rate_limited"));

    expect((await agent.verify({ session_id: sessionId, sentinel: await read(url) })).ok).toBe(true);
    expect((await other.issue({})).ok).toBe(true);
    expect((await other.verify(guess("c"))).verdict).toBe("HALLUCINATED");
    clock.time += 60_000;
    expect((await agent.issue({})).ok).toBe(true);
  });

  test("with a notary on one side only, nothing is issued, and the failure says how to mend it", async () => {
    const { notary, token } = await testNotary();
    const [bare, receipted] = [(await testCanary()).canary, (await testCanary({ notary })).canary];
    for (const [connect, mend] of [
      [await offer(setup, bare, notary), "openCanary({ notary })"],
      [await offer(setup, receipted, null as never), "notarize(server, notary)"],
    ] as const)
      expect((await (await connect(token)).issue({})).failure).toEqual({
        code: "canary_unavailable",
        message: expect.stringContaining(mend),
      });
  });

  test("one call gives a notarized server a canary, which opens as soon as its store can be made", async () => {
    const { notary, token, receipts } = await testNotary();
    const store = join(tempDir(), "store");
    vi.stubEnv("SELLO_CANARY_STORE", store);
    const stderr = vi.spyOn(console, "error").mockImplementation(() => {});
    onTestFinished(() => {
      vi.unstubAllEnvs();
      stderr.mockRestore();
    });
    const agent = await (await offer(setup, undefined, notary))(token);
    writeFileSync(store, "in the way");
    const refused = await agent.issue({});
    expect(refused).toEqual(failure("canary_unavailable"));
    expect(refused.failure.message).not.toContain(store);
    rmSync(store);

    const [first, second] = await Promise.all([agent.issue({}), agent.issue({})]);
    expect(new URL(second.url).port).toBe(new URL(first.url).port);
    const claim = { session_id: first.sessionId, sentinel: await read(first.url) };
    expect(await agent.verify(claim)).toMatchObject({ verdict: "READ_VERIFIED" });
    expect((await receipts()).map((row) => row.actionType)).toContain("canary.fetch");
  });
});

test("a token that came in _meta, which no tool is shown, still gets the fetch's receipt", async () => {
  const { notary, token, receipts } = await testNotary();
  const { canary } = await testCanary({ notary });
  const [near, far] = InMemoryTransport.createLinkedPair();
  await addCanaryTools(notarize(new Server1(INFO), notary), canary).connect(far);
  const client: Either = new Client(INFO);
  await client.connect(near);
  const result = await client.callTool({
    name: "canary_issue",
    arguments: {},
    _meta: { [TOKEN_KEY]: token },
  });
  await read(toolJson(result).url);
  expect((await receipts()).map((row) => row.actionType)).toContain("canary.fetch");
});
