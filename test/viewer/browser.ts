import type { Browser, BrowserContextOptions, Locator } from "playwright-core";
import { afterAll, expect, onTestFinished, type TestContext } from "vitest";
import { CHROMIUM, launchChromium } from "../../bench/chromium.ts";

let launching: Promise<Browser> | undefined;
afterAll(async () => (await launching)?.close());

/** A new tab. The test fails if the page throws, opens a dialog or runs into its own policy. */
export async function newTab(context: TestContext, options?: BrowserContextOptions) {
  if (!CHROMIUM) context.skip("there is no Chromium on PATH; install it, or set SELLO_TEST_CHROMIUM");
  launching ??= launchChromium();
  // Far from UTC, so that a slip into local time shows.
  const settings = { viewport: { width: 1360, height: 900 }, timezoneId: "Asia/Kathmandu", ...options };
  const page = await (await launching).newPage(settings);
  const requests: { url: string; referrer?: string }[] = [];
  const mishaps: string[] = [];
  page.on("request", (request) => requests.push({ url: request.url(), referrer: request.headers().referer }));
  page.on("pageerror", ({ message }) => mishaps.push(message));
  page.on("dialog", (dialog) => mishaps.push(dialog.message()));
  await page.exposeFunction("violated", (directive: string) => mishaps.push(directive));
  await page.addInitScript(
    "addEventListener('securitypolicyviolation', (e) => violated(e.violatedDirective))",
  );
  onTestFinished(async () => {
    await page.close();
    expect(mishaps).toEqual([]);
  });
  return { page, requests };
}

export const eventually = <T>(read: () => Promise<T> | T) => expect.poll(read, { timeout: 30_000 });

/** The texts of all that a locator finds, once they pass. */
export const textsOf = (locator: Locator) => eventually(() => locator.allTextContents());
export const textOf = (locator: Locator) =>
  eventually(async () => (await locator.allTextContents()).join("\n"));
