export type Group<T> = [T, ...T[]];

/** The items that share a key, in their first order. (`Map.groupBy` needs Node 21.) */
export function groupBy<T>(items: readonly T[], keyOf: (item: T) => string): Group<T>[] {
  if (items.length === 1) return [[items[0] as T]];
  const groups = new Map<string, Group<T>>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return [...groups.values()];
}
