import { describe, expect, test, vi } from "vitest";
import { provider } from "../../src/crypto/noble.ts";
import { ed25519Verify } from "../../src/crypto/primitives.ts";

vi.mock("#primitives", () => import("../../src/crypto/noble.ts"));

describe("on the portable provider", async () => {
  test("libsodium is out of the picture", () => {
    expect(ed25519Verify).toBe(provider.ed25519Verify);
  });

  await import("../crypto/hpke.test.ts");
  await import("./action-hash.test.ts");
  await import("./seal.test.ts");
  await import("../vectors.test.ts");
});
