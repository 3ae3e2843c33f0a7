export interface BarGroup {
  title: string;
  bars: { label: string; ms: number; isOurs?: boolean }[];
}

const [WIDTH, LABEL_WIDTH, BAR_ROOM, LINE] = [720, 250, 390, 22];

/** Horizontal bars on one scale, as SVG. */
export function barChart(caption: string, groups: readonly BarGroup[]): string {
  const longest = Math.max(...groups.flatMap(({ bars }) => bars.map(({ ms }) => ms)));
  let y = LINE + 4;
  const marks = [`<text x="12" y="${y}" font-size="15">${caption}</text>`];
  for (const { title, bars } of groups) {
    y += 1.5 * LINE;
    marks.push(`<text x="12" y="${y}" font-weight="bold">${title}</text>`);
    for (const { label, ms, isOurs } of bars) {
      y += LINE;
      const width = Math.round((ms / longest) * BAR_ROOM);
      marks.push(
        `<text x="${LABEL_WIDTH - 8}" y="${y}" text-anchor="end">${label}</text>`,
        `<rect x="${LABEL_WIDTH}" y="${y - 13}" width="${width}" height="16" fill="${isOurs ? "#1f6feb" : "#aab2bd"}"/>`,
        `<text x="${LABEL_WIDTH + width + 6}" y="${y}">${ms.toFixed(3)}</text>`,
      );
    }
  }
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${y + LINE}" font-family="sans-serif" font-size="13" fill="#1f2328">`,
    `<title>${caption}</title>`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    ...marks,
    "</svg>\n",
  ].join("\n");
}
