import type { AuditReport } from "../src/client/audit.ts";
import type { SignedReceipt } from "../src/client/signed-receipts.ts";
import { toHex } from "../src/crypto/bytes.ts";
import { counted, printable, printableJson } from "../src/display.ts";
import { EXIT } from "./exit.ts";

export function auditExitCode({ findings }: AuditReport): number {
  if (findings.some(({ proven }) => proven)) return EXIT.foundSomething;
  if (findings.some(({ code }) => code === "not-a-sello-log")) return EXIT.cannotBegin;
  return findings.length > 0 ? EXIT.cannotCheck : EXIT.ok;
}

/** One line, so that a followed log is JSON Lines. */
export function auditJson(
  { origin, checkpoint, witnessed, ...rest }: AuditReport,
  signed?: SignedReceipt[],
): string {
  const json = {
    origin,
    checkpoint: checkpoint ? { size: checkpoint.size, root: toHex(checkpoint.root) } : null,
    witnessed: witnessed ? { ...witnessed, asOf: new Date(witnessed.asOf).toISOString() } : null,
    ...rest,
    signed,
  };
  return printableJson(json, 0);
}

/** @param signed How many receipts the service's key has signed, if one was given. */
export function auditText(report: AuditReport, signed?: number): string {
  const { origin, checkpoint, witnessed, from, audited, receipts, findings } = report;
  const number = (value: number): string => value.toLocaleString("en");
  const lines: string[] = [];
  if (checkpoint) {
    const scope = receipts === undefined ? "tree only" : counted(receipts, "receipt");
    const resumed = from > 0 ? `; ${number(audited - from)} new` : "";
    lines.push(
      `${origin}: checkpoint ${checkpoint.size}, root ${toHex(checkpoint.root)}`,
      witnessed
        ? `  cosigned by ${witnessed.cosigners.join(", ")}, as of ${new Date(witnessed.asOf).toISOString()}`
        : "  no quorum of witnesses was verified",
      `  ${number(audited)} leaves verified (${scope}${resumed})`,
    );
    if (signed !== undefined) lines.push(`  ${counted(signed, "receipt")} signed by the service's key`);
  }
  for (const { code, message, proven } of findings)
    lines.push(`${proven ? "FOUND" : "could not check"}: ${message} [${code}]`);
  if (findings.length === 0) lines.push("nothing found wrong");
  return lines.map(printable).join("\n");
}

export function signedReceiptText({ index, integratedTime, tokenReference, kid }: SignedReceipt): string {
  return printable(`leaf ${index}  ${integratedTime}  reference ${tokenReference}  kid ${kid}`);
}
