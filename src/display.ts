/** Controls, which move the cursor, and format characters, which can reorder or hide text. */
const ACTIVE = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

function escaped(character: string): string {
  return character
    .split("")
    .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
    .join("");
}

/** Text from an agent, a service or a log, made unable to act on a terminal or reorder a page. */
export function printable(text: string): string {
  return text.replace(ACTIVE, escaped);
}

/** JSON that parses to the same value, and is as harmless on a terminal as `printable` text. */
export function printableJson(value: unknown, indent = 2): string {
  // JSON has escaped the controls below U+0020 already, but for its own line breaks.
  return JSON.stringify(value, null, indent).replace(/[\u007f-\uffff]+/g, printable);
}

/** Text as a filter or a search compares it: letter case and Unicode composition do not count. */
export function fold(text: string): string {
  return text.normalize().toLowerCase();
}

export function counted(count: number, noun: string): string {
  // The first `toLocaleString` of a process takes 15 ms.
  return `${String(count).replace(/\B(?=(\d{3})+$)/g, ",")} ${noun}${count === 1 ? "" : "s"}`;
}

/** A duration, in the one unit that suits it. */
export function roughly(ms: number): string {
  if (ms < 120_000) return `${Math.round(ms / 1000)} s`;
  const minutes = Math.round(ms / 60_000);
  if (minutes < 120) return `${minutes} min`;
  return minutes < 48 * 60 ? `${Math.round(minutes / 60)} h` : `${Math.round(minutes / (24 * 60))} days`;
}

/** An RFC 3339 time in UTC, for a table or a sentence. */
export function toSeconds(time: string): string {
  return `${time.slice(0, 10)} ${time.slice(11, 19)}`;
}
