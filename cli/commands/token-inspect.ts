import { existsSync } from "node:fs";
import type { Command } from "commander";
import { toHex } from "../../src/crypto/bytes.ts";
import { printable, printableJson } from "../../src/display.ts";
import { expected, SelloError } from "../../src/error.ts";
import { type HeartbeatTerms, heartbeatsClaim } from "../../src/identity/heartbeat-claim.ts";
import {
  bareToken,
  type Claims,
  logsClaim,
  ownerKeyClaim,
  parseToken,
  recipientsClaim,
  tokenReferences,
} from "../../src/identity/token.ts";
import { readTokenFile } from "../../src/identity/token-file.ts";
import { createTokenVerifier } from "../../src/identity/token-verifier.ts";
import { readBounded } from "../../src/io/bounded.ts";
import { defaultPath, PATHS } from "../../src/io/directory.ts";
import { MAX_TOKEN_BYTES } from "../../src/limits.ts";
import { formatTimestamp } from "../../src/receipt/timestamp.ts";
import { EXIT } from "../exit.ts";
import { dirOption, examples, pathOption } from "../options.ts";

interface Options {
  dir?: string;
  issuerPub?: string;
  json?: boolean;
}

interface Report {
  header: Claims;
  claims: Claims;
  reference: string;
  twinReference?: string;
  heartbeats?: HeartbeatTerms;
  signature: "valid" | "invalid" | "unchecked";
  /** Why a service could make no receipt for it. */
  problems: { code: string; message: string }[];
}

export function define(command: Command): void {
  command
    .argument(
      "[file]",
      "the token's file, or - for standard input (default: $SELLO_TOKEN_FILE, or token.jwt in --dir)",
    )
    .addOption(pathOption("issuerPub", "an issuer's public key or JWKS, as a file or a URL"))
    .option("--json", "print the result as JSON")
    .addOption(dirOption())
    .addHelpText(
      "after",
      examples("sello token inspect agent-7.jwt", "sello token issue | sello token inspect -"),
    )
    .action(async (file: string | undefined, { dir, issuerPub, json }: Options) => {
      const text =
        file === "-" ? await readInput() : await readTokenFile(file ?? defaultPath("tokenFile", dir));
      const keys = issuerPub ?? defaultPath("issuerPub", dir);
      const atHand = issuerPub !== undefined || process.env[PATHS.issuerPub.variable] || existsSync(keys);
      const report = await inspect(text, atHand ? keys : undefined);
      console.log(json ? printableJson(report) : describe(report, keys).map(printable).join("\n"));
      if (report.problems.length > 0) process.exitCode = EXIT.foundSomething;
    });
}

async function readInput(): Promise<string> {
  // Room for a header's name and blank lines; `parseToken` holds the token itself to the limit.
  const bytes = await readBounded(process.stdin, 2 * MAX_TOKEN_BYTES);
  if (!bytes) throw new SelloError("token-too-large", `a token may have at most ${MAX_TOKEN_BYTES} bytes`);
  return bareToken(new TextDecoder().decode(bytes));
}

async function inspect(text: string, keys: string | undefined): Promise<Report> {
  const parsed = parseToken(text);
  const { header, claims } = parsed;
  const [reference = "", twinReference] = tokenReferences(parsed).map(toHex);
  const problems: SelloError[] = [];
  let signature: Report["signature"] = "unchecked";
  if (keys !== undefined) {
    const verdict = await (await createTokenVerifier([{ keys }]))(text).catch(expected);
    signature = verdict instanceof SelloError ? "invalid" : "valid";
    if (verdict instanceof SelloError) {
      if (verdict.code === "issuer-unavailable") throw new SelloError("unreachable", verdict.message);
      problems.push(verdict);
    }
  }
  let heartbeats: HeartbeatTerms | undefined;
  const readHeartbeats = (): void => {
    heartbeats = heartbeatsClaim(claims);
  };
  for (const read of [readHeartbeats, ownerKeyClaim, recipientsClaim, logsClaim]) {
    try {
      read(claims);
    } catch (thrown) {
      problems.push(expected(thrown));
    }
  }
  const listed = problems.map(({ code, message }) => ({ code, message }));
  return { header, claims, reference, twinReference, heartbeats, signature, problems: listed };
}

function describe(report: Report, keys: string): string[] {
  const row = (name: string, value: string): string => `${name.padEnd(16)} ${value}`;
  const signature = {
    valid: `valid, by ${keys}`,
    invalid: `NOT VALID by ${keys}`,
    unchecked: "not checked, so the claims prove nothing; give --issuer-pub",
  }[report.signature];
  return [
    row("reference", report.reference),
    ...(report.twinReference ? [row("twin reference", report.twinReference)] : []),
    row("signature", signature),
    ...(report.heartbeats ? [row("heartbeats", describeTerms(report.heartbeats))] : []),
    row("header", JSON.stringify(report.header)),
    "claims",
    ...Object.entries(report.claims).map(([name, value]) => row(`  ${name}`, describeClaim(name, value))),
    ...report.problems.map(({ code, message }) => row("problem", `${message} [${code}]`)),
  ];
}

function describeTerms({ anchors, interval, from, until }: HeartbeatTerms): string {
  const each = Math.ceil((until - from) / interval).toLocaleString("en");
  return `every ${interval} s from ${anchors.join(", ")}; ${each} each in all`;
}

function describeClaim(name: string, value: unknown): string {
  const isTime = ["iat", "nbf", "exp"].includes(name) && typeof value === "number" && Math.abs(value) < 1e11;
  if (!isTime) return typeof value === "string" ? value : JSON.stringify(value);
  return `${formatTimestamp(value * 1000)}${name === "exp" && value * 1000 <= Date.now() ? " (expired)" : ""}`;
}
