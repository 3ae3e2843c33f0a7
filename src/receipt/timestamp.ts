const UTC = /^(\d{4}-\d\d-\d\d)[Tt](\d\d:\d\d):(\d\d)(\.\d+)?(?:[Zz]|[+-]00:00)$/;

/** Unix milliseconds of an RFC 3339 time in UTC, or undefined if the text is not one. */
export function parseTimestamp(text: string): number | undefined {
  const [, date, minute, second, fraction = "."] = UTC.exec(text) ?? [];
  if (!date) return undefined;
  // Unix time has no leap second; it counts as the second before.
  const leap = second === "60" && minute === "23:59";
  const time = Date.parse(`${date}T${minute}:${leap ? "59" : second}${fraction.padEnd(4, "0").slice(0, 4)}Z`);
  // Date.parse rolls 30 February and 24:00 over into the next day.
  return new Date(time).getUTCDate() === Number(date.slice(8)) ? time : undefined;
}

/** RFC 3339 in UTC. A whole second is written without a fraction. */
export function formatTimestamp(time: number): string {
  return new Date(time).toISOString().replace(".000Z", "Z");
}

export function wholeSeconds(time: number): number {
  return Math.floor(time / 1000) * 1000;
}
