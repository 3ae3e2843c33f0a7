import { expect, test } from "vitest";
import { otlp, ROOT, START, tool } from "../divergence/accounts.ts";
import { setUp } from "../evidence/directory.ts";
import { startSello } from "../support/processes.ts";
import { newTab, textOf, textsOf } from "./browser.ts";

test("with --trace, the page shows what diverges as text, and follows new receipts", async (context) => {
  const { page } = await newTab(context);
  const { dir, notary, token, save } = await setUp();
  const refund = notary.wrap("refund", () => ({ done: true }));
  const now = () => (Date.now() - START) / 1000;
  const spans = [ROOT, tool(10), tool(20, { name: "<img src=x onerror=alert(1)>\u202e" })];
  for (const [order, told] of [
    [1, true],
    [2, false],
  ] as const) {
    const from = now();
    await refund({ order }, { token });
    spans.push(tool(order, { from, to: now(), result: { done: told } }));
  }
  await notary.flush(30_000);
  save("trace.json", JSON.stringify(otlp(...spans)));
  const viewer = startSello(["view", "--trace", "trace.json", "--from", "2026-01-01"], {
    cwd: dir,
    env: { SELLO_DIR: dir },
  });
  await page.goto((await viewer.printed(/http:\S+#\w+/))[0]);

  const card = page.getByRole("region", { name: "Divergence" });
  await textsOf(card.locator("strong")).toEqual([" Claimed", " Altered", " Cannot tell"]);
  await textOf(card).toContain(
    "<img src=x onerror=alert(1)>\\u202e: nothing shows that this tool issues receipts",
  );
  await textOf(page.getByRole("region", { name: "Verdict" })).toMatch(
    /Something is wrong.*diverge in 2 calls/,
  );
  expect(await page.locator("img").count()).toBe(0);

  await refund({ order: 3 }, { token });
  await textOf(card).toContain(
    "1 agreed, 1 hidden, 1 claimed, 1 altered, 1 cannot tell. Paired 2 by input hash.",
  );
  await textOf(page.getByRole("banner")).toContain("3 problems");
});
