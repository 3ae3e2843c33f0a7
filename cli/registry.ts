import type { Command } from "commander";
import { toText } from "../src/crypto/bytes.ts";
import type { SigningKey } from "../src/crypto/signing-key.ts";
import { printable } from "../src/display.ts";
import { readSigningKey } from "../src/identity/key-file.ts";
import { describeKid, type Registry } from "../src/identity/registry.ts";
import { defaultPath } from "../src/io/directory.ts";
import { formatTimestamp } from "../src/receipt/timestamp.ts";
import { dirOption, pathOption } from "./options.ts";

// What the registry's commands share.

export interface EditOptions {
  dir?: string;
  registry?: string;
  rootKey?: string;
}

interface KeyRow {
  kid: string;
  kidHex: string;
  /** Absent, as is the key, where only a revocation is known. */
  service?: string;
  publicKey?: string;
  revokedAt?: string;
}

export function addEditOptions(command: Command): Command {
  return command
    .addOption(pathOption("registry", "the registry's file"))
    .addOption(pathOption("rootKey", "the trust root's private key"))
    .addOption(dirOption());
}

export async function editTarget({ dir, registry, rootKey }: EditOptions): Promise<[string, SigningKey]> {
  const root = await readSigningKey(rootKey ?? defaultPath("rootKey", dir), "root");
  return [registry ?? defaultPath("registry", dir), root];
}

export function keyRows({ signers, revoked }: Registry): KeyRow[] {
  return [...new Set([...signers.keys(), ...revoked.keys()])].map((kid) => {
    const [signer, time] = [signers.get(kid), revoked.get(kid)];
    return {
      kid: describeKid(kid),
      kidHex: kid,
      service: signer?.service,
      publicKey: signer && toText(signer.publicKey, "base64url"),
      revokedAt: time === undefined ? undefined : formatTimestamp(time),
    };
  });
}

export function printKeys(rows: readonly KeyRow[]): void {
  const width = rows.reduce((widest, { kid }) => Math.max(widest, kid.length), 0);
  for (const { kid, service = "(no key)", revokedAt } of rows) {
    console.log(
      printable(`${kid.padEnd(width)}  ${service}${revokedAt ? `  revoked from ${revokedAt}` : ""}`),
    );
  }
}
