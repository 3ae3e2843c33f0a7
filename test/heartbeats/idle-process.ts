// A script that is an anchor, does nothing for a moment, and never closes its notary.
import { setTimeout as sleep } from "node:timers/promises";
import { httpLog } from "../../src/client/http-log.ts";
import { openNotary } from "../../src/index.ts";

const notary = await openNotary({
  // So slow that another heartbeat is always waiting when one has been sent.
  connect(log) {
    const api = httpLog(log);
    return { ...api, append: (...given) => sleep(1500).then(() => api.append(...given)) };
  },
  waitForProofMs: 600_000,
});
await notary.anchor(process.env.TOKEN);
await sleep(1200);
