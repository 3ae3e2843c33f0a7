import { existsSync } from "node:fs";
import { stat } from "node:fs/promises";
import { equalBytes } from "../../src/crypto/bytes.ts";
import { counted } from "../../src/display.ts";
import {
  ROLES,
  type Role,
  readKeyFile,
  readOwnerKey,
  readPublicKey,
  readSigningKey,
} from "../../src/identity/key-file.ts";
import { kidHex, type Registry } from "../../src/identity/registry.ts";
import { loadRegistry } from "../../src/identity/registry-source.ts";
import { formatTimestamp } from "../../src/receipt/timestamp.ts";
import { openServiceKey } from "../../src/service/service-key.ts";
import { formatVkey, noteKey } from "../../src/tlog/note-key.ts";
import { type DoctorFlags, type Notebook, namedPaths } from "./check.ts";

export interface HeldKey {
  role: Role;
  path: string;
  isPrivate: boolean;
  publicKey: Uint8Array;
}

/** Reads each key of the set-up, and returns the sound ones. The issuer's public keys have a check of their own. */
export async function checkKeys(flags: DoctorFlags, note: Notebook): Promise<HeldKey[]> {
  const held: HeldKey[] = [];
  for (const role of ROLES) {
    const mend = `Restore it from a backup, or make a new one with "sello keygen ${role}".`;
    for (const path of namedPaths(`${role}Key`, flags)) {
      const key = await note.attempt<{ publicKey: Uint8Array; kid?: string }>(
        () => (role === "owner" ? readOwnerKey(path) : readSigningKey(path, role)),
        mend,
      );
      if (!key) continue;
      held.push({ role, path, isPrivate: true, publicKey: key.publicKey });
      const twinPath = `${path.replace(/(\.key)?\.json$/, "")}.pub.json`;
      const twin = existsSync(twinPath) && (await note.attempt(() => readPublicKey(twinPath, role), mend));
      if (twin && !equalBytes(twin.publicKey, key.publicKey)) {
        const how = `After a rotation, move the new .pub.json here too; otherwise put back the one that was replaced. The public key is the private key's JSON without "d".`;
        note.problem("key-pair-mismatch", `${twinPath} is not the public half of ${path}`, how);
      } else if (await isPrivateFile(path, note))
        note.ok(`${path} is a sound ${role} key${twin ? ", and its public twin matches" : ""}`);
      // Policies need the vkey, which no file holds.
      if (role === "log" || role === "witness") {
        const named = await note.attempt(async () => noteKey(key.kid ?? "", role, key.publicKey), mend);
        if (named) note.ok(`its vkey is ${formatVkey(named)}`);
      }
    }
    if (role === "log" || role === "witness" || role === "issuer") continue;
    for (const path of namedPaths(`${role}Pub`, flags)) {
      const key = await note.attempt(() => readPublicKey(path, role), `Ask the ${role} for a new copy.`);
      if (!key) continue;
      if ((await readKeyFile(path, role)).d !== undefined) {
        const how = 'Remove its "d", and replace the key if the file was ever shared.';
        note.problem("key-exposed", `${path} is meant to be public, but holds a private key`, how);
      } else if (!held.some((other) => other.role === role)) note.ok(`${path} is a sound public ${role} key`);
      held.push({ role, path, isPrivate: false, publicKey: key.publicKey });
    }
  }
  return held;
}

async function isPrivateFile(path: string, note: Notebook): Promise<boolean> {
  const mode = (await stat(path)).mode & 0o777;
  if (process.platform === "win32" || (mode & 0o077) === 0) return true;
  // A key that is mounted for a service's group is common, and deliberate.
  const state = mode & 0o007 ? "problem" : "warning";
  note[state](
    "key-exposed",
    `other users may read or change ${path} (mode ${mode.toString(8)})`,
    `Run: chmod 600 ${path}`,
  );
  return false;
}

/** The registry's signature, and the standing in it of the service's key. */
export async function checkRegistry(
  flags: DoctorFlags,
  held: readonly HeldKey[],
  note: Notebook,
): Promise<void> {
  const own = (role: Role): HeldKey | undefined => held.find((key) => key.role === role && key.isPrivate);
  const [locations, roots] = [namedPaths("registry", flags), namedPaths("rootPub", flags)];
  const fetchIt = "Get registry.json, registry.json.sig and root.pub.json from whoever keeps the registry";
  let registry: Registry | undefined;
  if (locations.length > 0) {
    registry = await note.attempt(
      () =>
        loadRegistry({ dir: flags.dir, registry: locations, rootPub: roots.length > 0 ? roots : undefined }),
      `${fetchIt}, or run "sello registry sign" if you edited it.`,
    );
    if (!registry) return;
    note.ok(
      `a trusted root signed ${locations.join(", ")}: ${counted(registry.signers.size, "key")}, ${registry.revoked.size} revoked`,
    );
  } else if (own("owner")) {
    note.problem("file-missing", "there is no registry, so the owner can verify no receipt", `${fetchIt}.`);
  }

  const path = own("service")?.path;
  if (!path) return;
  const source = registry && { current: async () => registry };
  const key = await note.attempt(
    () => openServiceKey(path, process.env.SELLO_SERVICE?.trim() || undefined, source),
    'The registry must hold this key, unrevoked, under the service\'s identifier: see "sello registry add" and "sello keygen service".',
  );
  if (!key || !registry) return;
  const { kid } = key.current();
  const revokedAt = registry.revoked.get(kidHex(kid));
  if (revokedAt === undefined) return note.ok(`the service key ${kid} is registered for ${key.service}`);
  const message = `the service key ${kid} is revoked from ${formatTimestamp(revokedAt)}`;
  note.warning("key-revoked-soon", message, "Make and register a new key before then.");
}
