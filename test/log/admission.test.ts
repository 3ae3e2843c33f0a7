import { expect, test, vi } from "vitest";
import { publish } from "../../src/client/publish.ts";
import { concat } from "../../src/crypto/bytes.ts";
import { signingKey } from "../../src/crypto/signing-key.ts";
import { SelloError } from "../../src/error.ts";
import { EMPTY_REGISTRY, kidHex, withKey } from "../../src/identity/registry.ts";
import { withRevocation } from "../support/registries.ts";
import { envelope, envelopes, SERVICE_KEY } from "./fixtures.ts";
import { rig, START } from "./rig.ts";

const OTHER_KEY = signingKey("service-2");
const REGISTRY = withKey(EMPTY_REGISTRY, "service.test", SERVICE_KEY);
const forged = () => envelope({ key: signingKey(SERVICE_KEY.kid) });

async function checkedLog(quota?: number) {
  const { open, trusted, clock } = rig();
  const registry = { current: vi.fn(async (_maxAgeMs?: number) => REGISTRY) };
  const log = await open({ registry, quota });
  const send = async (...batch: Uint8Array[]) =>
    (await publish(log, trusted, batch)).map((result) =>
      "index" in result ? result.index : `${result.status} ${result.code}`,
    );
  return { log, registry, clock, send };
}

test("each bad envelope is refused for its own reason, and the rest of the batch goes in", async () => {
  const { send } = await checkedLog();
  const longForm = concat(Uint8Array.of(0x98, 4), envelope().subarray(1));
  const bad = [
    Uint8Array.of(1),
    longForm,
    envelope({ bytes: 17_000 }),
    envelope({ logUrl: "https://other.test/api" }),
  ];
  expect(await send(envelope(), ...bad, envelope({ key: OTHER_KEY }), forged(), envelope())).toEqual([
    1,
    "400 envelope-malformed",
    "400 envelope-malformed",
    "413 envelope-too-large",
    "400 log-url-mismatch",
    "403 kid-unknown",
    "403 signature-invalid",
    2,
  ]);
});

test("an open log admits any key, but only receipts that name it", async () => {
  const log = await rig().open();
  const { results } = await log.append([forged(), envelope({ logUrl: "https://other.test/api" })]);
  expect(results).toMatchObject([{ index: 1 }, { code: "log-url-mismatch" }]);
});

test("a key that was registered a moment ago is found by reading the registry again", async () => {
  const { send, registry } = await checkedLog();
  registry.current.mockImplementation(async (maxAgeMs) =>
    maxAgeMs === 1000 ? withKey(REGISTRY, "other.test", OTHER_KEY) : REGISTRY,
  );
  expect(await send(envelope({ key: OTHER_KEY }))).toEqual([1]);
});

test("a key is admitted until its revocation, and what it logged before is still answered", async () => {
  const { send, registry, clock } = await checkedLog();
  registry.current.mockResolvedValue(withRevocation(REGISTRY, kidHex(SERVICE_KEY.kid), START + 1));
  const early = envelope();
  expect(await send(early)).toEqual([1]);
  clock.time += 1;
  expect(await send(envelope(), early)).toEqual(["403 key-revoked", 1]);
  clock.time = START;
  registry.current.mockResolvedValue(EMPTY_REGISTRY);
  expect(await send(early)).toEqual([1]);
});

test("a stale registry admits nothing", async () => {
  const { log, registry } = await checkedLog();
  registry.current.mockRejectedValue(new SelloError("registry-stale", "too old"));
  await expect(log.append([envelope()])).rejects.toMatchObject({ status: 503, code: "registry-unavailable" });
});

test("a quota is each key's own, refills with time, and is not spent by copies or forgeries", async () => {
  const { log, send, registry, clock } = await checkedLog(3);
  registry.current.mockResolvedValue(withKey(REGISTRY, "other.test", OTHER_KEY));
  const [a, b, c, d] = envelopes(4);
  await send(a, a, a, a, forged(), forged(), forged());
  await send(a, a, a);
  expect(await send(b, c, d, a, envelope({ key: OTHER_KEY }))).toEqual([3, 4, "429 quota-exceeded", 1, 5]);
  expect((await log.append([d])).results).toMatchObject([{ retryAfterMs: 20_000 }]);
  clock.time += 20_000;
  expect(await send(d, envelope())).toEqual([7, "429 quota-exceeded"]);
});

test("a small append overtakes a large one whose signatures are being checked", async () => {
  const { send } = await checkedLog();
  const [, small] = await Promise.all([send(...Array(2000).fill(envelope())), send(envelope())]);
  expect(small).toEqual([1]);
});

test("in a batch that threads share, each verdict goes to its own envelope", async () => {
  const { send } = await checkedLog();
  const kinds = [
    [envelope, expect.any(Number)],
    [forged, "403 signature-invalid"],
    [() => envelope({ key: OTHER_KEY }), "403 kid-unknown"],
    [() => Uint8Array.of(1), "400 envelope-malformed"],
  ] as const;
  const batch = Array.from({ length: 700 }, (_, i) => kinds[(i % 11) % 4] as (typeof kinds)[number]);
  expect(await send(...batch.map(([make]) => make()))).toEqual(batch.map(([, outcome]) => outcome));
});
