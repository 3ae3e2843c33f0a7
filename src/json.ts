export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** A member of what may not be an object. */
export function member(value: unknown, name: string): unknown {
  return isObject(value) ? value[name] : undefined;
}

/** A name that one object has twice, in text that is valid JSON. */
export function repeatedName(text: string): string | undefined {
  const open: (Set<string> | undefined)[] = [];
  for (let at = 0, start = 0, end = 0; at < text.length; at++) {
    if (text[at] === "{") open.push(undefined);
    else if (text[at] === "}") open.pop();
    else if (text[at] === '"') {
      for (start = at++; text[at] !== '"'; at++) if (text[at] === "\\") at++;
      end = at + 1;
    } else if (text[at] === ":") {
      const name: string = JSON.parse(text.slice(start, end));
      const names = open.pop() ?? new Set<string>();
      if (names.has(name)) return name;
      open.push(names.add(name));
    }
  }
  return undefined;
}
