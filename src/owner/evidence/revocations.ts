import { existsSync } from "node:fs";
import { EMPTY_REGISTRY, mergeRegistries, type Registry } from "../../identity/registry.ts";
import { defaultPath } from "../../io/directory.ts";
import { type OwnerOptions, openMemory } from "../settings.ts";

/**
 * The registry, with the revocations that the owner's store has seen, so that an old copy undoes none.
 * It makes no store and teaches one nothing: a registry that is used to check someone else's
 * evidence must not revoke keys in the verifier's own trail.
 */
export async function withRememberedRevocations(
  registry: Registry,
  { dir, ownerStore = defaultPath("ownerStore", dir) }: OwnerOptions,
): Promise<Registry> {
  if (ownerStore === false || !existsSync(ownerStore)) return registry;
  const memory = await openMemory({ ownerStore });
  try {
    return mergeRegistries([registry, { ...EMPTY_REGISTRY, revoked: memory.revocations(new Map()) }]);
  } finally {
    await memory.close();
  }
}
