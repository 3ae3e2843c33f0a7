import { useEffect, useState } from "preact/hooks";
import { type Changes, HOLD_MS, type Problems, type Row } from "../wire.ts";
import { ask, Refusal } from "./api.ts";

const RETRY_MS = 1000;

export interface Feed extends Pick<Changes, "verdict" | "logs" | "anchors" | "failure" | "percent"> {
  connection: "connecting" | "live" | "lost" | "refused";
  /** Newest first. */
  rows: Row[];
  problems: Problems;
}

const EMPTY: Feed = {
  connection: "connecting",
  rows: [],
  logs: [],
  problems: { findings: [], rejected: [], rejectedCount: 0, others: [] },
};

/** The server's latest report, kept up to date for as long as the page is open. */
export function useFeed(): Feed {
  const [feed, setFeed] = useState(EMPTY);
  useEffect(() => void follow(setFeed), []);
  return feed;
}

export function newestFirst(a: Row, b: Row): number {
  return b.time - a.time || b.id - a.id;
}

async function follow(show: (feed: Feed) => void): Promise<void> {
  let feed = EMPTY;
  let version = 0;
  while (feed.connection !== "refused") {
    try {
      // Until the server has answered once, it is asked not to wait for news.
      const query = `since=${version}${feed.connection === "live" ? "&hold" : ""}`;
      const response = await ask(`changes?${query}`, { signal: AbortSignal.timeout(2 * HOLD_MS) });
      const changes: Changes = await response.json();
      const { verdict, logs, anchors, failure, percent, problems = feed.problems } = changes;
      feed = {
        connection: "live",
        verdict,
        logs,
        anchors,
        failure,
        percent,
        problems,
        rows: merged(feed.rows, changes),
      };
      version = changes.version;
    } catch (thrown) {
      feed = { ...feed, connection: thrown instanceof Refusal && thrown.status === 401 ? "refused" : "lost" };
    }
    show(feed);
    if (feed.connection === "lost") await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

function merged(held: Row[], { rows, removed }: Changes): Row[] {
  if (rows.length + removed.length === 0) return held;
  const outdated = new Set([...removed, ...rows.map(({ id }) => id)]);
  return rows.concat(held.filter(({ id }) => !outdated.has(id))).sort(newestFirst);
}
