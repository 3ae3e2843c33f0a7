import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { withKey } from "../../src/identity/registry.ts";
import { FIELD } from "../../src/receipt/own-fields.ts";
import { eventually, newTab, textOf, textsOf } from "./browser.ts";
import { AWKWARD_ACTIONS, scene } from "./scene.ts";

const actions = (page: Page) => page.locator(".row code");
const region = (page: Page, name: string) => page.getByRole("region", { name });
const details = (page: Page) => page.getByRole("complementary", { name: "Receipt" });

test("a service's words stay text, and no request leaves the origin or shows the secret", async (context) => {
  const { page, requests } = await newTab(context);
  const { publish, receipt, view } = await scene();
  const given = Object.keys(AWKWARD_ACTIONS);
  await publish(
    ...given.map((action, i) =>
      receipt(action, { timestamp: Date.now() - i * 2000, fields: { memo: action } }),
    ),
  );
  const { url, origin, secret } = await view();
  await page.goto(url);
  await textsOf(actions(page)).toEqual(Object.values(AWKWARD_ACTIONS));
  for (const [i, shown] of Object.values(AWKWARD_ACTIONS).entries()) {
    await actions(page).nth(i).click();
    await textOf(details(page).getByRole("heading")).toBe(shown);
    await textOf(details(page)).toContain('"memo"');
    expect(await page.locator("main").textContent()).not.toMatch(/(?!\n)[\p{Cc}\p{Cf}]/u);
  }
  expect(await page.locator("img").count()).toBe(0);
  expect(page.url()).toBe(`${origin}/`);
  expect(requests.filter(({ url }) => !url.startsWith(`${origin}/`))).toEqual([]);
  expect(JSON.stringify(requests)).not.toContain(secret);
  await page.reload();
  await textsOf(actions(page)).toHaveLength(given.length);
});

test("a wrong secret shows advice and no data, and the right one then works in that tab", async (context) => {
  const { page } = await newTab(context);
  const { publish, calls, view } = await scene();
  await publish(...calls(1));
  const { url, origin } = await view();
  await page.goto(`${origin}/#wrong`);
  await textOf(page.getByRole("alert")).toContain("Open the whole address");
  expect(await actions(page).count()).toBe(0);
  await page.goto(url);
  await actions(page).waitFor();
});

test("the page goes from empty to a first receipt to a rejection, and says when its server is gone", async (context) => {
  const { page } = await newTab(context);
  const { publish, receipt, view } = await scene();
  const viewer = await view();
  await page.goto(viewer.url);
  await textOf(page.locator("main")).toContain("No verified receipts yet");
  await textOf(page.getByRole("list", { name: "Logs" })).toMatch(
    /completeness proven.*As of.*Witnessed by w/,
  );

  await publish(receipt("refund", { status: "error", fields: { [FIELD.outcome]: "interrupted" } }));
  await page.getByRole("row", { name: /refund.*outcome unknown/ }).click();
  await textOf(details(page)).toContain("may or may not have happened");
  await textOf(region(page, "Verdict")).toMatch(/^Verified/);

  await publish(receipt("planted", { route: { key: signingKey("<b>stranger</b>") } }));
  await textOf(region(page, "Verdict")).toMatch(/^Something is wrong/);
  await textOf(region(page, "Problems")).toMatch(/Rejected.*<b>stranger<\/b> is not in the registry/);
  expect(await actions(page).allTextContents()).toEqual(["refund"]);

  await viewer.close();
  await textOf(page.getByRole("alert")).toContain("connection");
  await textOf(region(page, "Verdict")).toMatch(/^When last checked/);
});

test("a log that cannot be reached is never shown as verified", async (context) => {
  const { page } = await newTab(context);
  const { log, view } = await scene();
  await log.stopServing();
  await page.goto((await view()).url);
  await textOf(region(page, "Verdict")).toMatch(/^Not everything could be checked/);
  await textOf(region(page, "Problems")).toMatch(/Not checked.*unreachable/);
  await textOf(page.getByRole("list", { name: "Logs" })).toMatch(/completeness unknown.*No checkpoint/);
});

test("new receipts leave the reader's rows in place, also after a broken connection", async (context) => {
  const { page } = await newTab(context);
  const { publish, calls, receipt, view } = await scene();
  await publish(...calls(200));
  await page.goto((await view()).url);
  await page.getByRole("grid").evaluate((grid) => grid.scrollTo(0, 3000));
  const row = page.getByRole("row", { name: /call-105\b/ });
  await row.click();
  const offset = async () => (await row.boundingBox())?.y;
  const before = await offset();
  expect(await actions(page).count()).toBeLessThan(60);

  await page.route("**/api/changes*", (route) => route.abort());
  await publish(receipt("late-1"));
  await textOf(page.getByRole("status")).toContain("Not connected");
  await publish(receipt("late-2", { timestamp: Date.now() + 1000 }));
  await page.unrouteAll();
  const jump = page.getByRole("button", { name: "2 new events" });
  await jump.waitFor();
  await eventually(offset).toBe(before);
  await textOf(details(page).getByRole("heading")).toBe("call-105");
  await jump.click();
  await textOf(actions(page).first()).toBe("late-2");
});

test("the keyboard alone searches, reads, chooses and downloads", async (context) => {
  const { page } = await newTab(context);
  const { publish, calls, view } = await scene();
  await publish(...calls(150));
  await page.goto((await view()).url);
  await page.getByRole("grid").waitFor();
  const press = async (...keys: string[]) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  const focused = () =>
    page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.textContent");

  await press("/", ..."LL-1");
  await textOf(region(page, "Events").getByRole("heading")).toBe("61 of 150 events");
  await eventually(() => press("Tab").then(focused)).toBe("Timeline");
  await press("End");
  const active = await page.getByRole("grid").getAttribute("aria-activedescendant");
  expect(await page.locator(`#${active} code`).textContent()).toBe("call-1");
  const { y, height } = await page.locator(`#${active}`).boundingBox();
  expect([y > 0, Math.round(y + height) <= 900]).toEqual([true, true]);

  await press("Home", "ArrowDown", "Enter");
  await textOf(details(page)).toMatch(/^call-148.*Signed by the service.*In the log.*Not checked/);
  expect(await focused()).toBe("Receipt");
  await press("Escape");
  expect(await focused()).toBe("Timeline");

  await press("Home", "Space", "End", "Shift+ArrowUp", "Shift+Tab");
  expect(await focused()).toContain("Evidence for 3 chosen");
  const [download] = await Promise.all([page.waitForEvent("download"), press("Enter")]);
  const file = await (await download.createReadStream()).toArray();
  expect(JSON.parse(Buffer.concat(file).toString()).receipts).toHaveLength(3);
});

test("the chart, the dates and the menus filter, and a hidden row is never put in evidence", async (context) => {
  const { page } = await newTab(context);
  const { publish, receipt, view, registry, token } = await scene();
  const bank = { service: "bank.example/api", key: signingKey("bank-1") };
  const now = Date.now();
  await publish(
    receipt("first", { timestamp: now - 300_000 }),
    receipt("second", {
      timestamp: now - 150_000,
      status: "denied",
      outputHash: new Uint8Array(32),
      route: bank,
    }),
    receipt("third", { timestamp: now }),
  );
  const tokens = [{ token, agent: "billing" }];
  await page.goto((await view({ registry: withKey(registry, bank.service, bank.key) }, { tokens })).url);
  await textsOf(page.getByRole("list", { name: "Calls by service" }).getByRole("listitem")).toEqual([
    "bank.example/api1",
    "shop.example/mcp2",
  ]);
  const chart = page.getByRole("slider");
  expect(await chart.getAttribute("aria-valuetext")).toContain("3 calls, 0 errors, 1 denied");
  await page.getByRole("button", { name: "Choose all" }).click();

  const { x, y, width } = await chart.boundingBox();
  await page.mouse.move(x + 0.3 * width, y + 9);
  await page.mouse.down();
  await page.mouse.move(x + width - 1, y + 9, { steps: 3 });
  await page.mouse.up();
  await textsOf(actions(page)).toEqual(["third", "second"]);
  await page.getByRole("button", { name: "Evidence for 2 chosen" }).waitFor();
  for (const key of ["Escape", "Home", "Shift+ArrowRight", "Enter"]) await chart.press(key);
  await textsOf(actions(page)).toEqual(["first"]);

  const clear = () => page.getByRole("button", { name: "Clear" }).click();
  await clear();
  await page.getByLabel("UTC from").fill(new Date(now - 60_000).toISOString().slice(0, 16));
  await textsOf(actions(page)).toEqual(["third"]);
  await clear();
  await page.getByLabel("Filter by agent").selectOption("billing");
  await page.getByLabel("Filter by status").selectOption("denied");
  await textsOf(actions(page)).toEqual(["second"]);
  await page.getByLabel("Filter by service").selectOption("shop.example/mcp");
  await textOf(region(page, "Events")).toContain("No event passes these filters");
});

test("a narrow window needs no sideways scrolling, and a failed download says why", async (context) => {
  const { page } = await newTab(context, { viewport: { width: 340, height: 700 }, colorScheme: "dark" });
  const { log, publish, receipt, view } = await scene();
  await publish(receipt("w".repeat(512)));
  await page.goto((await view()).url);
  await actions(page).click();
  await textOf(details(page)).toContain("Input hash");
  await log.stopServing();
  await details(page).getByRole("button", { name: "Evidence" }).click();
  await textOf(page.getByRole("alert")).toMatch(/No evidence was saved.*unreachable/);
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(340);
});
