import { setImmediate } from "node:timers/promises";

/**
 * Hands `commit` everything that arrives together, one group at a time. Each caller gets the
 * result at its own place, and a failure fails the whole group.
 */
export function groupCommit<Item, Result>(
  commit: (items: Item[]) => Promise<readonly Result[] | undefined>,
): (item: Item) => Promise<Result> {
  let open: { items: Item[]; results: Promise<readonly Result[] | undefined> } | undefined;
  let previous: Promise<unknown> = Promise.resolve();

  async function run(items: Item[], after: Promise<unknown>): Promise<readonly Result[] | undefined> {
    await after;
    // Lets in the other requests that this turn of the event loop has read.
    await setImmediate();
    open = undefined;
    return commit(items);
  }

  return async (item) => {
    if (!open) {
      const items: Item[] = [];
      open = { items, results: run(items, previous) };
      previous = open.results.catch(() => {});
    }
    const place = open.items.push(item) - 1;
    return (await open.results)?.[place] as Result;
  };
}
