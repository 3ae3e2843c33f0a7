import { join } from "node:path";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { generateKey, readSigningKey, writeKeyFiles } from "../../src/identity/key-file.ts";
import { addToRegistry, revokeInRegistry } from "../../src/identity/registry-edit.ts";

/** A trust root and a registry in the folder, with one service's key. */
export async function registerService(dir: string) {
  const [rootPath, path] = [join(dir, "root.key.json"), join(dir, "registry.json")];
  await writeKeyFiles(rootPath, generateKey("root", {}));
  const root = await readSigningKey(rootPath, "root");
  const key = signingKey("registered");
  await addToRegistry(path, root, "service.test", key);
  return { key, revoke: () => revokeInRegistry(path, root, key.kid, Date.UTC(2020, 0)) };
}
