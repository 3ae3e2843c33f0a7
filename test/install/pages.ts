import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";

const FENCE = /^( *)```(.*)\n([\s\S]*?)^ *```$/gm;
/** Any other name, such as "bash", would slip past the checks. */
const LANGUAGES = ["sh", "ts", "js", "json", "yaml", "sql", "text", "mermaid", ""];

export interface Block {
  /** Such as "docs/keys.md:5". */
  place: string;
  language: string;
  /** The words after the language, which commands.ts explains. */
  marks: string[];
  code: string;
}

export interface Page {
  name: string;
  blocks: Block[];
}

/** README.md, and every page under docs/ at any depth. */
export function readPages(root: string): Page[] {
  const docs = readdirSync(join(root, "docs"), { recursive: true, encoding: "utf8" }).sort();
  return ["README.md", ...docs.filter((name) => name.endsWith(".md")).map((name) => `docs/${name}`)].map(
    (name) => {
      const text = readFileSync(join(root, name), "utf8");
      const blocks = [...text.matchAll(FENCE)].map(({ 1: indent, 2: info = "", 3: code = "", index }) => {
        const [language = "", ...marks] = info.trim().split(/ +/);
        const place = `${name}:${text.slice(0, index).split("\n").length}`;
        assert(LANGUAGES.includes(language), `${place}: a block's language is one of ${LANGUAGES.join(" ")}`);
        return { place, language, marks, code: code.replace(new RegExp(`^${indent}`, "gm"), "") };
      });
      return { name, blocks };
    },
  );
}

/** Each relative link must lead to a file, and to a heading if it names one. */
export function checkLinks(root: string, pages: Page[]): string {
  const prose = (file: string): string => readFileSync(file, "utf8").replace(FENCE, "");
  const links = pages.flatMap(({ name }) =>
    [...prose(join(root, name)).matchAll(/\]\((?!\w+:)([^)\s]+)\)/g)].map(([, link = ""]) => ({
      name,
      link,
    })),
  );
  const broken = links.filter(({ name, link }) => {
    const [path, anchor] = link.split("#");
    const file = path ? join(root, dirname(name), path) : join(root, name);
    return (
      !existsSync(file) ||
      (anchor &&
        !prose(file)
          .match(/^#+ .*/gm)
          ?.map(anchorOf)
          .includes(anchor))
    );
  });
  assert(broken.length === 0, broken.map(({ name, link }) => `${name}: ${link} leads nowhere`).join("\n"));
  return `${links.length} links`;
}

function anchorOf(heading: string): string {
  return heading
    .toLowerCase()
    .replace(/^#+ |[^\p{L}\p{N} _-]/gu, "")
    .replaceAll(" ", "-");
}
