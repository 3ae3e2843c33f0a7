/** Where a digest is submitted. */
export const PUBLIC_CALENDARS = [
  "https://a.pool.opentimestamps.org",
  "https://b.pool.opentimestamps.org",
  "https://a.pool.eternitywall.com",
  "https://ots.btc.catallaxy.com",
];
/** The names that those give in their pending attestations, and so the default allow-list of an upgrade. */
export const PUBLIC_UPGRADE_CALENDARS = [
  "https://alice.btc.calendar.opentimestamps.org",
  "https://bob.btc.calendar.opentimestamps.org",
  "https://finney.calendar.eternitywall.com",
  "https://btc.calendar.catallaxy.com",
];
export const PUBLIC_BLOCK_SOURCE = "https://blockstream.info/api";

/** For each request, to a calendar or a block source. */
export const TIMEOUT_MS = 15_000;
