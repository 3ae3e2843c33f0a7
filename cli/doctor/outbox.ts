import { constants, existsSync } from "node:fs";
import { access } from "node:fs/promises";
import { join } from "node:path";
import { counted } from "../../src/display.ts";
import { claimOutbox, inspectOutbox } from "../../src/service/outbox/folder.ts";
import type { Policy } from "../../src/tlog/policy.ts";
import { type DoctorFlags, type Notebook, namedPaths } from "./check.ts";

/** A healthy service publishes within a second, and retries every 15. */
const STUCK_MS = 60_000;

export async function checkOutbox(
  flags: DoctorFlags,
  policy: Policy | undefined,
  note: Notebook,
): Promise<void> {
  const [folder] = namedPaths("outbox", flags);
  if (!folder) return;
  if (!existsSync(join(folder, "FORMAT"))) return note.ok(`no service has used ${folder} yet`);
  const report = await note.attempt(async () => {
    await claimOutbox(folder);
    await access(folder, constants.W_OK);
    return inspectOutbox(folder);
  }, "Give the service a folder of its own on a local disk, and run this as the service's user.");
  if (!report) return;

  const { notaries, logs, refused, damaged } = report;
  const stuck = logs.filter(
    ({ depth, oldestAgeMs }) => depth > 0 && (notaries === 0 || oldestAgeMs > STUCK_MS),
  );
  for (const { url, depth, oldestAgeMs } of stuck) {
    const message = `${counted(depth, "receipt")} for ${url} still unpublished, the oldest after ${counted(Math.round(oldestAgeMs / 1000), "second")}`;
    const first =
      policy && !policy.logs.some((log) => log.url === url)
        ? "Add that log to the policy"
        : "See that the log answers and that its registry has the service's key";
    note.problem("outbox-stuck", message, `${first}, then run "sello outbox publish".`);
  }
  for (const { url, count, code, message } of refused)
    note.problem(
      code,
      `${url} refused ${counted(count, "receipt")}: ${message}`,
      'Mend that cause, then run "sello outbox retry".',
    );
  for (const path of damaged) {
    const mend =
      'Check the disk. "sello outbox publish" sends the sound lines; then move the .damaged copy away.';
    note.problem("outbox-damaged", `a line of ${path} is damaged, and its receipt may be lost`, mend);
  }
  if (stuck.length + refused.length + damaged.length === 0)
    note.ok(`nothing is held up in ${folder}, which has ${counted(notaries, "running service")}`);
}
