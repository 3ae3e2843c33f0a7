import type { JSX } from "preact";

const CIRCLE = "M8 1.5a6.5 6.5 0 1 0 0 13a6.5 6.5 0 1 0 0-13";
const PATHS = {
  check: "M3 8.5l3.2 3.2L13 4.8",
  good: `${CIRCLE}M5.2 8.2l2 2 3.7-4`,
  bad: "M5.3 1.5h5.4l3.8 3.8v5.4l-3.8 3.8H5.3l-3.8-3.8V5.3zM5.8 5.8l4.4 4.4M10.2 5.8l-4.4 4.4",
  caution: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1",
  note: `${CIRCLE}M8 7.5V11M8 5v.1`,
  cross: "M4 4l8 8M12 4l-8 8",
  barred: "M8 2.5a5.5 5.5 0 1 0 0 11a5.5 5.5 0 1 0 0-11M4.2 11.8l7.6-7.6",
  download: "M8 2v8M4.5 7L8 10.5 11.5 7M2.5 13.5h11",
  file: "M3.5 1.5h6l3 3v10h-9zM9.5 1.5v3h3",
  seal: `${CIRCLE}M8 4.5a3.5 3.5 0 1 0 0 7a3.5 3.5 0 1 0 0-7`,
};

/** Each tone has its own shape, so that none is told by colour alone. */
export type Tone = "good" | "bad" | "caution" | "note";

export function Icon({ name }: { name: keyof typeof PATHS }): JSX.Element {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
