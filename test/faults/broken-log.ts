import { cpSync, existsSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { logApp } from "../../log-server/app.ts";
import { openLog } from "../../log-server/log.ts";
import { isDatabaseUrl } from "../../log-server/store/database.ts";
import type { LogStore } from "../../log-server/store/log-store.ts";
import { openLogStore } from "../../log-server/store/open.ts";
import { readSigningKey } from "../../src/identity/key-file.ts";
import { listen } from "../../src/io/listen.ts";
import { readPolicy } from "../../src/io/policy-file.ts";

// A log with one safeguard taken out, to show that the harness notices.

const [without, dir, location] = process.argv.slice(2);

/** Every commit is said to have won, and nobody takes turns. */
async function withoutCompareAndSwap(): Promise<LogStore> {
  const store = await openLogStore(location);
  const commit: LogStore["commit"] = async (batch) => (await store.commit(batch)) || batch.start > 0;
  return { ...store, inTurn: (work) => work(), commit };
}

/** A database is left to its own `synchronous_commit`. A folder's writes go to a copy that no restart finds. */
function withoutDurability(): Promise<LogStore> {
  if (isDatabaseUrl(location)) {
    const { query } = pg.Client.prototype;
    pg.Client.prototype.query = function (text, ...rest) {
      return query.call(
        this,
        text.replace("'synchronous_commit', 'on'", "'synchronous_commit', 'off'"),
        ...rest,
      );
    };
    return openLogStore(location);
  }
  const copy = `${location}-unsynced-${process.pid}`;
  if (existsSync(location)) cpSync(location, copy, { recursive: true });
  return openLogStore(copy);
}

const onProblem = (problem) => console.error(`${problem.message} [${problem.code}]`);
const log = await openLog({
  key: await readSigningKey(join(dir, "log.key.json"), "log"),
  policy: await readPolicy(join(dir, "log.policy")),
  store: await (without === "durability" ? withoutDurability() : withoutCompareAndSwap()),
  bits: 10,
  onProblem,
});
console.log(`listening on ${(await listen(logApp({ url: log.url, api: log, onProblem }))).url}`);
