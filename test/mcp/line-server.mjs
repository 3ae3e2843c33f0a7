// A stdio server with no SDK, which shows what reached it and misbehaves on request.
import { createInterface } from "node:readline";

const answer = (id, result) => console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
const held = [];
createInterface({ input: process.stdin })
  .on("close", () => process.exit())
  .on("line", (line) => {
    const { id, method, params } = JSON.parse(line);
    if (method === "notifications/cancelled" && params.reason === "answer")
      answer(params.requestId, { late: true });
    else if (params?.name === "hold") {
      held.push(id);
      console.error(`holding ${id}`);
    } else if (params?.name === "die") process.exit(3);
    else if (params?.name === "later") setTimeout(answer, 200, id, { later: true });
    else if (params?.name === "big")
      console.log(`noise\n{"jsonrpc":"2.0","id":${id},"result":{"n":9007199254740993}}`);
    else if (params?.name === "env")
      answer(id, { names: Object.keys(process.env).filter((name) => /SELLO|KEPT/.test(name)) });
    else if (id !== undefined) answer(id, { line });
  });
process.on("SIGUSR2", () => answer(held.shift(), { late: true }));
console.error(`server ${process.pid} ready`);
