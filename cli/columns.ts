const ASCII = /^[ -~]*$/;
const WIDE =
  /^[\u1100-\u115f\u2e80-\u303e\u3041-\ua4cf\uac00-\ud7a3\uf900-\ufaff\ufe30-\ufe6f\uff00-\uff60\uffe0-\uffe6\u{20000}-\u{3fffd}\p{Emoji_Presentation}]/u;
const MARK = /^[\p{Mn}\p{Me}]/u;

/** How many of a terminal's columns printable text takes. */
export function widthOf(text: string): number {
  if (ASCII.test(text)) return text.length;
  let width = 0;
  for (const character of text) width += MARK.test(character) ? 0 : WIDE.test(character) ? 2 : 1;
  return width;
}

export function padded(text: string, width: number): string {
  return text + " ".repeat(Math.max(0, width - widthOf(text)));
}

/**
 * Breaks printable text to fit, at spaces where it can, and drops nothing else. The rest is
 * indented, so that a service's long text cannot wrap into what looks like a row of its own.
 */
export function wrapped(text: string, columns: number, indent = "    "): string[] {
  if (widthOf(text) <= columns) return [text];
  const lines: string[] = [];
  let [line, width] = ["", 0];
  for (const word of text.split(/(?<=\S)(?= )/)) {
    for (const piece of widthOf(word) + indent.length > columns ? word : [word]) {
      const fits = width + widthOf(piece) <= columns;
      if (!fits) lines.push(line.trimEnd());
      line = fits ? line + piece : indent + piece.trimStart();
      width = fits ? width + widthOf(piece) : widthOf(line);
    }
  }
  return [...lines, line];
}
