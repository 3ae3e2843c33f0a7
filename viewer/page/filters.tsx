import type { JSX } from "preact";
import { printable } from "../../src/display.ts";
import type { choicesIn, Search } from "./search.ts";

const EVERY = { agent: "All agents", service: "All services", status: "Any status", note: "Any note" };

interface Props {
  search: Search;
  choices: ReturnType<typeof choicesIn>;
  onSearch(search: Search): void;
}

export function Filters({ search, choices, onSearch }: Props): JSX.Element {
  const menus = { ...choices, status: ["success", "error", "denied"] };
  return (
    <search class="filters">
      <input
        id="search"
        type="search"
        aria-label="Search"
        aria-keyshortcuts="/"
        placeholder="Search actions  ( / )"
        autocomplete="off"
        spellcheck={false}
        value={search.text ?? ""}
        onInput={({ currentTarget }) => onSearch({ ...search, text: currentTarget.value })}
      />
      {(Object.keys(EVERY) as (keyof typeof EVERY)[])
        .filter((part) => menus[part].length > 0 || search[part])
        .map((part) => (
          <select
            key={part}
            aria-label={`Filter by ${part}`}
            value={search[part] ?? ""}
            onChange={({ currentTarget }) => onSearch({ ...search, [part]: currentTarget.value })}
          >
            <option value="">{EVERY[part]}</option>
            {menus[part].map((value) => (
              <option key={value} value={value}>
                {printable(value)}
              </option>
            ))}
          </select>
        ))}
      {(["since", "until"] as const).map((end) => (
        <label key={end}>
          {end === "since" ? "UTC from" : "to"}
          <input
            type="datetime-local"
            step={1}
            max="9999-12-31T23:59:59"
            value={inputValue(search[end])}
            // This kind of input counts its number in UTC, whatever the reader's zone.
            onChange={({ currentTarget: { valueAsNumber } }) =>
              onSearch({ ...search, [end]: Number.isNaN(valueAsNumber) ? undefined : valueAsNumber })
            }
          />
        </label>
      ))}
      <button
        type="button"
        aria-disabled={Object.values(search).every((value) => value === undefined || value === "")}
        onClick={() => onSearch({})}
      >
        Clear
      </button>
    </search>
  );
}

/** Spelt as the browser spells it, since any other value would reset a field that is being typed in. */
function inputValue(time: number | undefined): string {
  return time === undefined ? "" : new Date(time).toISOString().slice(0, -5).replace(/:00$/, "");
}
