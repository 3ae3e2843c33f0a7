import type { JSX } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { counted } from "../../src/display.ts";
import type { Completeness, LogReport, Report } from "../../src/owner/report.ts";
import { Icon, type Tone } from "../parts/icon.tsx";
import { Quoted } from "../parts/receipt.tsx";
import { ago, clockTime } from "../parts/time.ts";
import { TONES, Verdict } from "../parts/verdict.tsx";
import type { Feed } from "./feed.ts";

const VERDICTS: Record<Report["verdict"], string> = {
  verified: "Verified, with nothing found wrong",
  found: "Something is wrong",
  unchecked: "Not everything could be checked",
};

const COMPLETENESS: Record<Completeness, [Tone, string]> = {
  proven: ["good", "It left out nothing that it accepted, even if it is dishonest."],
  attested: ["note", "It left nothing out, by an index that it alone vouches for."],
  unknown: ["caution", "Something may be missing."],
};

export function Overview({ feed, verdict }: { feed: Feed; verdict: Report["verdict"] }): JSX.Element {
  const { rows, logs, anchors = [], problems } = feed;
  const totals = useMemo(() => {
    const calls = rows.reduce((sum, { count = 1 }) => sum + count, 0);
    const services = new Set(rows.map(({ service }) => service));
    return `${counted(calls, "verified call")} to ${counted(services.size, "service")}`;
  }, [rows]);
  const isCurrent = feed.connection === "live" && !feed.failure;
  const [tone, title] = [TONES[verdict], VERDICTS[verdict]];
  return (
    <div class="overview">
      {/* A verdict that is no longer being renewed must not look like good news. */}
      <Verdict
        tone={tone === "good" && !isCurrent ? "note" : tone}
        title={isCurrent ? title : `When last checked: ${title.toLowerCase()}`}
      >
        {totals}. {counted(problems.findings.length, "finding")},{" "}
        {problems.rejectedCount.toLocaleString("en")} rejected.
        {problems.divergence && ` The traces diverge in ${counted(problems.divergence.count, "call")}.`}
        {problems.others.map(({ service, count }) => (
          <span key={service}>
            {" "}
            Set aside: {counted(count, "receipt")} from <Quoted text={service ?? "keys in no registry"} />.
          </span>
        ))}
      </Verdict>
      <ul class="logs" aria-label="Logs">
        {logs.map((log) => (
          <Log key={log.url} log={log} />
        ))}
      </ul>
      {anchors.length > 0 && (
        <section class="card anchors" aria-label="Heartbeats">
          <h2>Heartbeats</h2>
          {anchors.map((line) => (
            <p key={line}>
              <Quoted text={line} />
            </p>
          ))}
        </section>
      )}
    </div>
  );
}

function Log({ log: { url, completeness, asOf, witnesses, hiddenAmong } }: { log: LogReport }): JSX.Element {
  const [tone, meaning] = COMPLETENESS[completeness];
  return (
    <li class="card">
      <h2>
        <Quoted text={url} />
        <span class={`tag ${tone}`}>
          <Icon name={tone} /> completeness {completeness}
        </span>
      </h2>
      <p>{meaning}</p>
      {asOf === null ? (
        <p>No checkpoint of this log could be verified.</p>
      ) : (
        <>
          <p>
            As of {clockTime(asOf)} UTC, <Age since={Date.parse(asOf)} />
          </p>
          <p>
            {witnesses.length > 0 ? <Quoted text={`Witnessed by ${witnesses.join(", ")}`} /> : "No witnesses"}
          </p>
        </>
      )}
      {hiddenAmong !== undefined && <p>Your lookup was hidden among {counted(hiddenAmong, "token")}.</p>}
    </li>
  );
}

function Age({ since }: { since: number }): JSX.Element {
  const [, redraw] = useState({});
  useEffect(() => {
    const timer = setInterval(() => redraw({}), 1000);
    return () => clearInterval(timer);
  }, []);
  return <span>{ago(Date.now() - since)}</span>;
}
