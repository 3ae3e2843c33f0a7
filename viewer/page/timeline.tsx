// biome-ignore-all lint/a11y/useSemanticElements: a table cannot place its rows at offsets
// biome-ignore-all lint/a11y/useFocusableInteractive: the grid holds the focus, and names its active row
// biome-ignore-all lint/a11y/useKeyWithClickEvents: the grid handles the keys for every row
import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { counted, printable } from "../../src/display.ts";
import { notesOf } from "../parts/notes.ts";
import { StatusLabel } from "../parts/status.tsx";
import { clockTime } from "../parts/time.ts";
import type { Row } from "../wire.ts";
import { newestFirst } from "./feed.ts";
import { useSize } from "./size.ts";

const ROW_PX = { wide: 34, narrow: 56 };
const NARROW_PX = 640;
const SPARE_ROWS = 8;
/** Firefox lays out nothing taller than about 17 million pixels. */
const MAX_HEIGHT_PX = 16_000_000;

interface Props {
  /** Newest first. */
  rows: Row[];
  /** When this changes, the rows are another list, and are shown from the top. */
  search: unknown;
  hasAgents: boolean;
  current?: Row;
  chosen: ReadonlySet<number>;
  onCurrent(row: Row | undefined): void;
  onChoose(rows: Row[], isChosen: boolean): void;
  /** The reader wants to go to the current row's details. */
  onEnter(): void;
}

/** A grid that draws only the rows in view. Focus stays on the grid, since any row may leave the page. */
export function Timeline(props: Props): JSX.Element {
  const { rows, search, hasAgents, current, chosen, onCurrent, onChoose, onEnter } = props;
  const grid = useRef<HTMLDivElement>(null);
  const { width, height } = useSize(grid);
  const layout = width < NARROW_PX ? "narrow" : "wide";
  const rowPx = ROW_PX[layout];
  const length = Math.min(rows.length, Math.floor(MAX_HEIGHT_PX / rowPx));
  const [top, setTop] = useState(0);
  const [unseen, setUnseen] = useState(0);
  const at = useMemo(() => rows.findIndex(({ id }) => id === current?.id), [rows, current]);

  function scrollTo(offset: number): void {
    const element = grid.current as HTMLElement;
    element.scrollTop = offset;
    setTop(element.scrollTop);
    if (element.scrollTop === 0) setUnseen(0);
  }

  // Whoever has scrolled, or is reading a row, keeps those rows in place when others arrive above.
  const drawn = useRef({ rows, search, rowPx });
  useLayoutEffect(() => {
    const before = drawn.current;
    drawn.current = { rows, search, rowPx };
    if (before.search !== search) return scrollTo(0);
    if (before.rows === rows && before.rowPx === rowPx) return;
    const place = top / before.rowPx;
    const anchor = before.rows[Math.floor(place)];
    if (!anchor || (top === 0 && at < 0)) return;
    const arrived = rows.findLastIndex((row) => newestFirst(row, anchor) < 0) + 1 - Math.floor(place);
    setUnseen((count) => Math.max(0, count + arrived));
    scrollTo((place + arrived) * rowPx);
  });

  function onKeyDown(event: KeyboardEvent): void {
    const page = Math.max(1, Math.floor(height / rowPx) - 2);
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page }[event.key];
    const stepped = step && (at < 0 ? Math.ceil(top / rowPx) : at + step);
    const target = stepped ?? { Home: 0, End: length - 1 }[event.key];
    if (target !== undefined) {
      const next = Math.max(0, Math.min(length - 1, target));
      if (event.shiftKey && at >= 0) onChoose(rows.slice(Math.min(at, next), Math.max(at, next) + 1), true);
      onCurrent(rows[next]);
      grid.current?.scrollIntoView({ block: "nearest" });
      // The heading takes one row's height at the top.
      scrollTo(Math.min(next * rowPx, Math.max(top, (next + 2) * rowPx - height)));
    } else if (event.key === " " && current) onChoose([current], !chosen.has(current.id));
    else if (event.key === "Enter" && current) onEnter();
    else if (event.key === "Escape") onCurrent(undefined);
    else return;
    event.preventDefault();
  }

  const first = Math.max(0, Math.floor(top / rowPx) - SPARE_ROWS);
  const last = Math.min(length, Math.ceil((top + height) / rowPx) + SPARE_ROWS);
  const indices = Array.from({ length: Math.max(0, last - first) }, (_, i) => first + i);
  // A screen reader follows the current row, so that one is drawn even when out of view.
  if (at >= 0 && at < length && !indices.includes(at)) indices.push(at);

  return (
    <div class="timeline">
      <div
        ref={grid}
        class={`grid ${layout} ${hasAgents ? "with-agents" : ""}`}
        style={{ "--row": `${rowPx}px` }}
        role="grid"
        tabIndex={0}
        aria-label="Timeline"
        aria-describedby="timeline-keys"
        aria-multiselectable
        aria-rowcount={length + 1}
        aria-activedescendant={at < 0 ? undefined : `row-${current?.id}`}
        onKeyDown={onKeyDown}
        onScroll={({ currentTarget: { scrollTop } }) => (scrollTop > 0 ? setTop(scrollTop) : scrollTo(0))}
      >
        <div class="row heading" role="row" aria-rowindex={1}>
          <span role="columnheader" class="choice" aria-label="Chosen for evidence" />
          {["Time (UTC)", ...(hasAgents ? ["Agent"] : []), "Service", "Action", "Status"].map((name) => (
            <span role="columnheader" key={name}>
              {name}
            </span>
          ))}
        </div>
        <div role="rowgroup" style={{ height: `${length * rowPx}px` }}>
          {indices.map((index) => {
            const row = rows[index] as Row;
            return (
              <div
                key={row.id}
                id={`row-${row.id}`}
                class={index === at ? "row current" : "row"}
                style={{ top: `${index * rowPx}px` }}
                role="row"
                aria-rowindex={index + 2}
                aria-selected={chosen.has(row.id)}
                onClick={() => onCurrent(row)}
              >
                <span
                  role="gridcell"
                  class="choice"
                  onClick={(event) => {
                    event.stopPropagation();
                    onChoose([row], !chosen.has(row.id));
                  }}
                />
                <Cells row={row} hasAgents={hasAgents} />
              </div>
            );
          })}
        </div>
      </div>
      {unseen > 0 && (
        <button type="button" class="primary unseen" onClick={() => scrollTo(0)}>
          ↑ {counted(unseen, "new event")}
        </button>
      )}
      {length < rows.length && (
        <p class="hint">
          Only the newest {counted(length, "event")} are listed; choose a period for the rest.
        </p>
      )}
    </div>
  );
}

function Cells({ row, hasAgents }: { row: Row; hasAgents: boolean }): JSX.Element {
  return (
    <>
      <span role="gridcell" class="time">
        {clockTime(row.time)}
      </span>
      {hasAgents && (
        <span role="gridcell" class="agent">
          {printable(row.agent ?? "")}
        </span>
      )}
      <span role="gridcell" class="service">
        {printable(row.service)}
      </span>
      <span role="gridcell" class="action">
        <code>{printable(row.actionType)}</code>
        {notesOf(row).map(({ label, tone }) => (
          <span key={label} class={`tag ${tone}`}>
            {label}
          </span>
        ))}
      </span>
      <span role="gridcell" class="result">
        <StatusLabel status={row.status} />
      </span>
    </>
  );
}
