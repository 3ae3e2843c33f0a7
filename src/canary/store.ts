import { durable, openLmdb } from "../io/lmdb.ts";
import { claimSecret, type Terms } from "./secret.ts";
import type { Settings } from "./settings.ts";

/** Times are Unix milliseconds. */
export interface Session {
  holder: string;
  sealedToken: string;
  /** When its page stops being served. */
  servedUntil: number;
  /** When the last sentinel that its page can show has left the horizon. */
  keptUntil: number;
  /** The buckets in which its page was fetched. */
  fetched: number[];
}

/** Sessions leave it by age alone. Several processes may share it. */
export interface CanaryStore {
  readonly secret: Uint8Array;
  get(locator: string): Session | undefined;
  /** Adds a session, or renews one and keeps its fetches. False if its holder has no room for another. */
  issue(locator: string, session: Omit<Session, "fetched">): Promise<boolean>;
  addFetch(locator: string, bucket: number): Promise<void>;
  close(): Promise<void>;
}

export async function openCanaryStore(
  folder: string,
  settings: Settings,
  now: () => number,
): Promise<CanaryStore> {
  const root = await openLmdb(folder, { kind: "canary", version: 1 });
  const sessions = root.openDB<Session, string>("sessions", { encoding: "json" });
  /** From `[keptUntil, locator]` to the holder. */
  const ages = root.openDB<string, [number, string]>("ages", { encoding: "json" });
  const counts = root.openDB<number, string>("counts", { encoding: "json" });
  const write = <T>(change: () => T): Promise<T> => durable(root.childTransaction(change));

  function count(holder: string, change: number): void {
    const held = (counts.get(holder) ?? 0) + change;
    if (held > 0) counts.putSync(holder, held);
    else counts.removeSync(holder);
  }

  function sweep(): void {
    for (const { key, value: holder } of [...ages.getRange({ end: [now()] })]) {
      ages.removeSync(key);
      sessions.removeSync(key[1]);
      count(holder, -1);
    }
  }

  function issue(locator: string, session: Omit<Session, "fetched">): boolean {
    sweep();
    const earlier = sessions.get(locator);
    if (earlier) ages.removeSync([earlier.keptUntil, locator]);
    else if ((counts.get(session.holder) ?? 0) >= settings.capacity) return false;
    else count(session.holder, 1);
    const keptUntil = Math.max(session.keptUntil, earlier?.keptUntil ?? session.keptUntil);
    sessions.putSync(locator, { ...session, keptUntil, fetched: earlier?.fetched ?? [] });
    ages.putSync([keptUntil, locator], session.holder);
    return true;
  }

  function addFetch(locator: string, bucket: number): void {
    const session = sessions.get(locator) as Session;
    const others = session.fetched.filter((old) => old !== bucket && old >= bucket - settings.staleHorizon);
    sessions.putSync(locator, { ...session, fetched: [...others, bucket] });
  }

  try {
    const terms = root.openDB<Terms, string>("terms", { encoding: "json" });
    const secret = await claimSecret(folder, terms, settings);
    await write(sweep);
    return {
      secret,
      get(locator) {
        // Without this, another process's writes would not show.
        root.resetReadTxn();
        return sessions.get(locator);
      },
      issue: (locator, session) => write(() => issue(locator, session)),
      addFetch: (locator, bucket) => write(() => addFetch(locator, bucket)),
      close: () => root.close(),
    };
  } catch (thrown) {
    await root.close();
    throw thrown;
  }
}
