import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { TestContext } from "vitest";

const root = process.env.SELLO_TEST_DATA ?? join(import.meta.dirname, "../../../shared/data");

/** The path of a public test file. Skips the calling test where those files are absent. */
export function publicPath(context: TestContext, path: string) {
  if (!existsSync(root))
    context.skip("the public test vectors are absent; set SELLO_TEST_DATA to their folder");
  return join(root, path);
}

export function publicJson(context: TestContext, path: string) {
  return JSON.parse(readFileSync(publicPath(context, path), "utf8"));
}
