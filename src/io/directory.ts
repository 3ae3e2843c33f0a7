import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";

/** Each setting that names a path: its variable, and its place in the Sello directory. */
export const PATHS = {
  ownerKey: { variable: "SELLO_OWNER_KEY", name: "owner.key.json" },
  ownerPub: { variable: "SELLO_OWNER_PUB", name: "owner.pub.json" },
  serviceKey: { variable: "SELLO_SERVICE_KEY", name: "service.key.json" },
  servicePub: { variable: "SELLO_SERVICE_PUB", name: "service.pub.json" },
  issuerKey: { variable: "SELLO_ISSUER_KEY", name: "issuer.key.json" },
  issuerPub: { variable: "SELLO_ISSUER_PUB", name: "issuer.pub.json" },
  rootKey: { variable: "SELLO_ROOT_KEY", name: "root.key.json" },
  rootPub: { variable: "SELLO_ROOT_PUB", name: "root.pub.json" },
  logKey: { variable: "SELLO_LOG_KEY", name: "log.key.json" },
  witnessKey: { variable: "SELLO_WITNESS_KEY", name: "witness.key.json" },
  registry: { variable: "SELLO_REGISTRY", name: "registry.json" },
  policy: { variable: "SELLO_POLICY", name: "log.policy" },
  tokenFile: { variable: "SELLO_TOKEN_FILE", name: "token.jwt" },
  outbox: { variable: "SELLO_OUTBOX", name: "outbox" },
  ownerStore: { variable: "SELLO_OWNER_STORE", name: "owner-store" },
  logStore: { variable: "SELLO_LOG_STORE", name: "log-store" },
  witnessStore: { variable: "SELLO_WITNESS_STORE", name: "witness-store" },
  auditStore: { variable: "SELLO_AUDIT_STORE", name: "audit-store" },
  canaryStore: { variable: "SELLO_CANARY_STORE", name: "canary-store" },
} as const;

export type PathSetting = keyof typeof PATHS;

export function selloDir(dir?: string): string {
  return dir ?? (process.env.SELLO_DIR || ".sello");
}

/** Where a setting points when no option names it: its variable, else its file in the directory. */
export function defaultPath(setting: PathSetting, dir?: string): string {
  return process.env[PATHS[setting].variable] || join(selloDir(dir), PATHS[setting].name);
}

/** The same, for a setting that may be repeated. Its variable lists them with commas between. */
export function defaultPaths(setting: PathSetting, dir?: string): string[] {
  const listed = process.env[PATHS[setting].variable]
    ?.split(",")
    .map((path) => path.trim())
    .filter(Boolean);
  return listed?.length ? listed : [join(selloDir(dir), PATHS[setting].name)];
}

/**
 * Makes a folder for keys or stores, hidden from git and from other users. A folder that
 * exists is left as it is, for it may be the root of someone's repository, unless it is a `.sello`.
 */
export async function makePrivateFolder(path: string): Promise<void> {
  const firstMade = await mkdir(path, { recursive: true, mode: 0o700 });
  const ours = firstMade ?? (basename(path) === ".sello" ? path : undefined);
  if (ours && !existsSync(join(ours, ".gitignore"))) await writeFile(join(ours, ".gitignore"), "*\n");
}
