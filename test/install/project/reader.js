// Makes reader/, the files that the docs take a reader to have, and prints the variables that they assume.
import { execSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { openNotary } from "sello-receipts";
import { callHashes } from "sello-receipts/mcp";

const sh = (script) =>
  execSync(`set -e\n${script}`, { shell: "bash", stdio: ["ignore", "ignore", "inherit"] });
const read = (path) => readFileSync(path, "utf8").trim();

sh(`mkdir -p reader/{.sello,tokens,regulator,etc,srv,var/lib/sello,bin}
  cp .sello/*.* reader/.sello; cp .sello/dev/*/log.key.json reader/.sello
  cp -r node_modules/sello-receipts/examples reader`);
process.chdir("reader");
sh(`cp .sello/{log.policy,registry.json*,root.pub.json} regulator
  cp regulator/* .sello/service.pub.json .; cp log.policy logs.policy; cp -a .sello etc/sello
  sello keygen service --service payments.example/mcp --out payments.key.json
  sello token issue --sub billing --out agent.jwt --record my.references; cp agent.jwt tokens
  node ../service.js .sello/token.jwt 1
  echo '{"order":7}' | tee request.json >arguments.json; echo '{"refunded":true}' >response.json
  node ../chain.js 1200; sello conarium pubkey gateway.pub.pem
  # In place of the reader's own stdio server, which has no requests to answer here.
  printf '#!/bin/sh\\nexec cat\\n' >bin/python; chmod +x bin/python
  # A log needs its witnesses' URLs to start, though not their answers. This port is one that was found free.
  sed -i 's|^witness .*|& http://127.0.0.1:3001|' .sello/log.policy`);

// One traced call under agent.jwt.
const [traceId, spanId] = ["1".repeat(32), "2".repeat(16)];
const now = () => `${Date.now()}000000`;
const startTimeUnixNano = now();
const notary = await openNotary();
const call = await notary.begin({
  token: read("agent.jwt"),
  actionType: "mcp.tools/call.refund",
  input: {},
  traceparent: `00-${traceId}-${spanId}-01`,
});
await call.finish({ status: "success", output: {} });
await notary.close();
const attributes = Object.entries({
  "gen_ai.operation.name": "execute_tool",
  "gen_ai.tool.name": "refund",
}).map(([key, stringValue]) => ({ key, value: { stringValue } }));
const span = {
  traceId,
  spanId,
  name: "execute_tool refund",
  startTimeUnixNano,
  endTimeUnixNano: now(),
  attributes,
};
writeFileSync(
  "run.otlp.jsonl",
  `${JSON.stringify({ resourceSpans: [{ scopeSpans: [{ spans: [span] }] }] })}\n`,
);

const params = { name: "refund", arguments: { order: 7 } };
const { inputHash } = callHashes({ method: "tools/call", params }, { result: { content: [] } });
console.log(JSON.stringify({ LOG_VKEY: read("log.policy").split(" ")[1], INPUT_HASH: inputHash }));
