import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runExample } from "../http/run-example.ts";
import { startProgram } from "../support/processes.ts";
import { tempDir } from "../support/temp-dir.ts";

test("the MCP example gives receipts with the files of sello dev", async () => {
  const { url, authorization, stopAndReconstruct } = await runExample("mcp-server.ts");
  const env = { SELLO_DIR: tempDir() };
  writeFileSync(join(env.SELLO_DIR, "token.jwt"), authorization.replace("Bearer ", ""));
  // The route is there, and this token names no anchor.
  const told = await fetch(new URL("/.well-known/sello-anchor", url), {
    method: "POST",
    headers: { authorization },
  });
  expect(await told.json()).toMatchObject({ code: "not-an-anchor" });
  const client = startProgram(join(import.meta.dirname, "../../examples/mcp-client.ts"), [url], { env });
  const { inputHash, outputHash } = JSON.parse((await client.exited).stdout);
  expect(await stopAndReconstruct()).toMatchObject([
    { actionType: "mcp.tools/call.refund", status: "success", inputHash, outputHash },
  ]);
});
