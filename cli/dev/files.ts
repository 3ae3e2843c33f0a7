import { existsSync } from "node:fs";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import {
  generateKey,
  type Role,
  readPublicKey,
  readSigningKey,
  writeKeyFiles,
} from "../../src/identity/key-file.ts";
import { addToRegistry } from "../../src/identity/registry-edit.ts";
import { issueToken } from "../../src/identity/token.ts";
import { makePrivateFolder, PATHS, type PathSetting } from "../../src/io/directory.ts";
import { createFile, replaceFile } from "../../src/io/files.ts";
import { originOf } from "../../src/receipt/log-url.ts";
import { formatVkey, type NoteRole, noteKey } from "../../src/tlog/note-key.ts";

export const WITNESSES = ["w1", "w2", "w3"];

const SERVICE = "localhost/dev";
const TOKEN_LIFETIME_SECONDS = 365 * 24 * 60 * 60;

export interface DevFiles {
  /** The log's identity. */
  url: string;
  endpoint: string;
  /** Holds this log's keys and stores, and its own policy and token. */
  folder: string;
  /** The user's own files, which were left as they were although they do not name this log. */
  kept: string[];
}

/**
 * Makes whatever is absent. The port is part of a log's identity, so each port has a
 * folder of its own, and the directory's policy and token are copies of the current one's.
 */
export async function makeDevFiles(dir: string, port: number): Promise<DevFiles> {
  const path = (setting: PathSetting): string => join(dir, PATHS[setting].name);
  const url = new URL(`https://localhost:${port}/api`).href;
  const endpoint = `http://127.0.0.1:${port}/api`;
  const folder = join(dir, "dev", String(port));
  await makePrivateFolder(dir);

  for (const role of ["owner", "service", "issuer", "root"] as const) {
    // A public key alone means that its private half is kept elsewhere.
    if (!existsSync(path(`${role}Pub`)))
      await makeKey(path(`${role}Key`), role, role === "service" ? { service: SERVICE } : {});
  }
  const publicKey = (role: "owner" | "service"): ReturnType<typeof readPublicKey> =>
    readPublicKey(path(existsSync(path(`${role}Key`)) ? `${role}Key` : `${role}Pub`), role);
  if (!existsSync(path("registry"))) {
    const service = await publicKey("service");
    await addToRegistry(
      path("registry"),
      await readSigningKey(path("rootKey"), "root"),
      service.service ?? SERVICE,
      service,
    );
  }

  const vkey = async (name: string, role: NoteRole, kid: string): Promise<string> => {
    const file = join(folder, `${name}.key.json`);
    await makeKey(file, role, { kid });
    return formatVkey(noteKey(kid, role, (await readPublicKey(file, role)).publicKey));
  };
  const policy = [`log ${await vkey("log", "log", originOf(url))} ${endpoint}`];
  for (const name of WITNESSES)
    policy.push(`witness ${name} ${await vkey(name, "witness", `localhost:${port}/${name}`)}`);
  policy.push(`group auditors 2 ${WITNESSES.join(" ")}`, "quorum auditors", "");
  await replaceFile(join(folder, PATHS.policy.name), policy.join("\n"));

  const tokenFile = join(folder, PATHS.tokenFile.name);
  if (!existsSync(tokenFile) && existsSync(path("issuerKey"))) {
    const token = issueToken({
      issuerKey: await readSigningKey(path("issuerKey"), "issuer"),
      ownerKey: (await publicKey("owner")).publicKey,
      logs: [url],
      lifetimeSeconds: TOKEN_LIFETIME_SECONDS,
      claims: { sub: "dev-agent" },
    });
    await createFile(tokenFile, token, 0o600);
  }

  const kept: string[] = [];
  for (const { name } of [PATHS.policy, PATHS.tokenFile]) {
    if (!(await makeCurrent(dir, folder, name))) kept.push(join(dir, name));
  }
  return { url, endpoint, folder, kept };
}

async function makeKey(path: string, role: Role, names: Parameters<typeof generateKey>[1]): Promise<void> {
  if (!existsSync(path)) await writeKeyFiles(path, generateKey(role, names));
}

/** Copies a port's file into the directory, but only over another such copy, so that nothing is lost. */
async function makeCurrent(dir: string, folder: string, name: string): Promise<boolean> {
  const contents = async (from: string): Promise<string | undefined> =>
    existsSync(join(from, name)) ? readFile(join(from, name), "utf8") : undefined;
  const [present, wanted] = [await contents(dir), await contents(folder)];
  if (wanted === undefined || present === wanted) return true;
  const copies = await Promise.all(
    (await readdir(join(dir, "dev"))).map((port) => contents(join(dir, "dev", port))),
  );
  if (present !== undefined && !copies.includes(present)) return false;
  await replaceFile(join(dir, name), wanted, 0o600);
  return true;
}
