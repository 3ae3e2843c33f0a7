import { type JSX, render } from "preact";
import { counted, printable } from "../../src/display.ts";
import { Icon, type Tone } from "../parts/icon.tsx";
import { type Problem, ProblemList } from "../parts/problem-list.tsx";
import { TONES } from "../parts/verdict.tsx";
import type { Problems } from "../wire.ts";
import { keepSecret } from "./api.ts";
import { Divergence } from "./divergence.tsx";
import { Explorer } from "./explorer.tsx";
import { type Feed, useFeed } from "./feed.ts";
import { Overview } from "./overview.tsx";

const CONNECTIONS: Record<Feed["connection"], { tone: Tone; label: string; warning?: string }> = {
  connecting: { tone: "note", label: "Connecting" },
  live: { tone: "good", label: "Live" },
  lost: {
    tone: "bad",
    label: "Not connected",
    warning: 'The connection to "sello view" is lost, so this page may be out of date. It keeps trying.',
  },
  refused: {
    tone: "bad",
    label: "Refused",
    warning: 'Open the whole address that "sello view" printed. Its secret is new each time that it starts.',
  },
};

function Page(): JSX.Element {
  const feed = useFeed();
  const { tone, label, warning } = CONNECTIONS[feed.connection];
  const { findings, rejectedCount, divergence } = feed.problems;
  const problems = findings.length + rejectedCount + (divergence?.count ?? 0);
  const alert = warning ?? (feed.failure && `The latest check failed: ${printable(feed.failure)}`);
  return (
    <>
      <header class="masthead">
        <h1>
          <Icon name="seal" /> Sello <span>What your agents did</span>
        </h1>
        {problems > 0 && (
          <button
            type="button"
            class={`tag ${TONES[feed.verdict ?? "found"]}`}
            onClick={() => scrollTo(0, 0)}
          >
            {counted(problems, "problem")}
          </button>
        )}
        <span class={`tag ${tone}`} role="status">
          <Icon name={tone} /> {label}
        </span>
      </header>
      <main>
        {alert && (
          <p class="banner bad pinned" role="alert">
            <Icon name="bad" /> {alert}
          </p>
        )}
        {feed.verdict ? (
          <>
            <Overview feed={feed} verdict={feed.verdict} />
            <ProblemList problems={listed(feed.problems)} />
            {divergence && <Divergence comparison={divergence} />}
            {feed.rows.length > 0 ? (
              <Explorer feed={feed} />
            ) : (
              <p class="card empty">No verified receipts yet. New ones appear here as the logs take them.</p>
            )}
          </>
        ) : (
          !alert && (
            <label class="card empty">
              Fetching and checking receipts…
              <progress max={100} value={feed.percent} />
            </label>
          )
        )}
      </main>
    </>
  );
}

function listed({ findings, rejected, rejectedCount }: Problems): Problem[] {
  const unlisted = rejectedCount - rejected.length;
  const rejections = rejected.map(({ log, index, code, message }) => ({
    code,
    message: `entry ${index} of ${log}: ${message}`,
  }));
  if (unlisted > 0) rejections.push({ code: "", message: `and ${counted(unlisted, "more receipt")}` });
  return [
    ...findings.map(({ severity, code, message }): Problem => {
      const isFound = severity === "found";
      return { tone: isFound ? "bad" : "caution", kind: isFound ? "Found" : "Not checked", code, message };
    }),
    ...rejections.map((rejection): Problem => ({ tone: "bad", kind: "Rejected", ...rejection })),
  ];
}

keepSecret();
// Opening a new address in the same tab changes only the fragment, which loads nothing by itself.
addEventListener("hashchange", () => location.reload());
render(<Page />, document.body);
