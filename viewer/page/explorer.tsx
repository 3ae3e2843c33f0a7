import type { JSX } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { counted, printable } from "../../src/display.ts";
import { messageOf } from "../../src/error.ts";
import { Icon } from "../parts/icon.tsx";
import type { Row } from "../wire.ts";
import { downloadEvidence } from "./api.ts";
import { Chart } from "./chart.tsx";
import { Details } from "./details.tsx";
import type { Feed } from "./feed.ts";
import { Filters } from "./filters.tsx";
import { choicesIn, matching, type Search } from "./search.ts";
import { Timeline } from "./timeline.tsx";

/** The filters, and all that they govern. */
export function Explorer({ feed: { rows, logs, connection } }: { feed: Feed }): JSX.Element {
  const [search, setSearch] = useState<Search>({});
  const [currentId, setCurrentId] = useState<number>();
  const [chosen, setChosen] = useState<ReadonlySet<number>>(new Set());
  const [download, setDownload] = useState<{ isBusy?: boolean; failure?: string }>({});

  const choices = useMemo(() => choicesIn(rows), [rows]);
  const shown = useMemo(() => matching(rows, search), [rows, search]);
  const { since = -Infinity, until = Infinity } = search;
  const charted = useMemo(
    () => shown.filter(({ time }) => time >= since && time < until),
    [shown, since, until],
  );
  const current = useMemo(() => shown.find(({ id }) => id === currentId), [shown, currentId]);
  // Evidence discloses, so it never takes in a row that a filter has put out of sight.
  const picked = useMemo(() => shown.filter(({ id }) => chosen.has(id)), [shown, chosen]);

  function choose(some: Row[], isChosen: boolean): void {
    setChosen((held) => {
      const next = new Set(held);
      for (const { id } of some) next[isChosen ? "add" : "delete"](id);
      return next;
    });
  }
  function save(some: Row[]): void {
    if (download.isBusy || some.length === 0) return;
    setDownload({ isBusy: true });
    downloadEvidence(some.map(({ id }) => id)).then(
      () => setDownload({}),
      (thrown) => setDownload({ failure: messageOf(thrown) }),
    );
  }
  useEffect(() => {
    const onKeyDown = (event: KeyboardEvent): void => {
      if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      focus("#search");
    };
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, []);

  return (
    <>
      <Filters search={search} choices={choices} onSearch={setSearch} />
      {charted.length > 0 && (
        <section class="card activity" aria-label="Activity">
          <Chart rows={charted} onPeriod={({ since, until }) => setSearch({ ...search, since, until })} />
        </section>
      )}
      <section class="card events" aria-label="Events">
        <header>
          <h2 aria-live={shown.length < rows.length ? "polite" : "off"}>
            {shown.length < rows.length && `${shown.length.toLocaleString("en")} of `}
            {counted(rows.length, "event")}
          </h2>
          <p id="timeline-keys" class="hint">
            <kbd>↑</kbd> <kbd>↓</kbd> move · <kbd>Space</kbd> chooses · <kbd>Enter</kbd> goes to the checks
          </p>
          <button
            type="button"
            onClick={() => (picked.length > 0 ? setChosen(new Set()) : choose(shown, true))}
          >
            {picked.length > 0 ? "Choose none" : "Choose all"}
          </button>
          <button
            type="button"
            class="primary"
            aria-disabled={picked.length === 0 || download.isBusy === true}
            onClick={() => save(picked)}
          >
            <Icon name="download" />{" "}
            {download.isBusy
              ? "Gathering proofs…"
              : `Evidence for ${picked.length.toLocaleString("en")} chosen`}
          </button>
        </header>
        {download.failure && (
          <p class="banner bad" role="alert">
            <Icon name="bad" /> No evidence was saved: {printable(download.failure)}
          </p>
        )}
        <div class="split">
          {shown.length === 0 && <p class="empty">No event passes these filters.</p>}
          <Timeline
            rows={shown}
            search={search}
            hasAgents={choices.agent.length > 0}
            current={current}
            chosen={chosen}
            onCurrent={(row) => setCurrentId(row?.id)}
            onChoose={choose}
            onEnter={() => focus("#details")}
          />
          {current && (
            <Details
              row={current}
              logs={logs}
              isLive={connection === "live"}
              onEvidence={() => save([current])}
              onClose={() => {
                focus(".grid");
                setCurrentId(undefined);
              }}
            />
          )}
        </div>
      </section>
    </>
  );
}

function focus(selector: string): void {
  document.querySelector<HTMLElement>(selector)?.focus();
}
