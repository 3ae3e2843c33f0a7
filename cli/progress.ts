const REDRAW_MS = 100;
const MAX_BAR_COLUMNS = 30;
const ERASE_LINE = "\r\u001b[K";

interface Progress {
  update(done: number, total: number): void;
  /** Erases the bar, as must be done before anything else is printed. The next update brings it back. */
  clear(): void;
}

type Terminal = Pick<NodeJS.WriteStream, "isTTY" | "columns"> & { write(text: string): unknown };

/**
 * A progress bar on standard error. It draws nothing into a pipe or a file.
 *
 * @param unit What is counted, such as "leaves".
 */
export function progressBar(unit: string, terminal: Terminal = process.stderr): Progress {
  let drawnAt: number | undefined;
  return {
    update(done, total) {
      if (!terminal.isTTY || process.env.TERM === "dumb") return;
      if (drawnAt !== undefined && performance.now() - drawnAt < REDRAW_MS) return;
      drawnAt = performance.now();
      const share = total > 0 ? Math.min(done / total, 1) : 1;
      const whole = total.toLocaleString("en");
      const counts = `${String(Math.floor(share * 100)).padStart(3)}% ${done.toLocaleString("en").padStart(whole.length)} of ${whole} ${unit}`;
      // A line that wraps could not be erased.
      const columns = (terminal.columns || 80) - 1;
      const width = Math.max(0, Math.min(MAX_BAR_COLUMNS, columns - counts.length - 1));
      const bar = "█".repeat(Math.floor(share * width)).padEnd(width, "░");
      terminal.write(ERASE_LINE + `${bar} ${counts}`.trimStart().slice(0, columns));
    },
    clear() {
      if (drawnAt !== undefined) terminal.write(ERASE_LINE);
      drawnAt = undefined;
    },
  };
}
