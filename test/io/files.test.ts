import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { afterEach, describe, expect, test, vi } from "vitest";
import { defaultPath, defaultPaths, makePrivateFolder } from "../../src/io/directory.ts";
import { createFile, readBytes, readText, replaceFile } from "../../src/io/files.ts";
import { withLock } from "../../src/io/lock.ts";
import { claimStoreFolder } from "../../src/io/store-format.ts";
import { codeAfter } from "../receipt/fixtures.ts";
import { startProgram } from "../support/processes.ts";
import { tempDir } from "../support/temp-dir.ts";

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

function fileWith(data: string | Uint8Array, name = "file") {
  const path = join(tempDir(), name);
  writeFileSync(path, data);
  return path;
}
const what = "sample";

describe("reading", () => {
  test("a file at the limit is read, and one byte more is refused", async () => {
    const path = fileWith("x".repeat(100_000));
    expect(await readBytes(path, { what, maxBytes: 100_000 })).toHaveLength(100_000);
    expect(await codeAfter(readBytes(path, { what, maxBytes: 99_999 }))).toBe("file-too-large");
  });

  test("a missing file is named, with advice, and a folder is unreadable", async () => {
    const dir = tempDir();
    await expect(readText(join(dir, "a"), { what, advice: "make one" })).rejects.toMatchObject({
      code: "file-missing",
      message: `there is no sample at ${join(dir, "a")}; make one`,
    });
    expect(await codeAfter(readText(dir, { what }))).toBe("file-unreadable");
  });

  test("a byte order mark is dropped, and UTF-16 is refused with the remedy", async () => {
    expect(await readText(fileWith("\ufeffé"), { what })).toBe("é");
    await expect(readText(fileWith(Buffer.from("\ufeffa", "utf16le")), { what })).rejects.toThrow(
      "save it as UTF-8",
    );
  });
});

describe("writing", () => {
  test("of many that create one file, one wins whole, and no draft is left", async () => {
    const folder = join(tempDir(), "new");
    const texts = [..."abcdef"].map((letter) => letter.repeat(50_000));
    const codes = await Promise.all(texts.map((text) => codeAfter(createFile(join(folder, "file"), text))));
    expect(codes.toSorted()).toEqual([...Array(5).fill("file-exists"), "ok"]);
    expect(readFileSync(join(folder, "file"), "utf8")).toBe(texts[codes.indexOf("ok")]);
    expect(readdirSync(folder)).toEqual(["file"]);
  });

  test("a file in the way of the folder is not reported as the new file existing", async () => {
    const blocker = fileWith("");
    const failure = await createFile(join(blocker, "key.json"), "x").catch((thrown) => thrown);
    expect(failure.message).toContain(blocker);
    expect(failure.message).not.toContain("key.json already exists");
  });

  test("a reader finds the old contents or the new, never a part", async () => {
    const [before, after] = ["a".repeat(2_000_000), "b".repeat(2_000_000)];
    const path = fileWith(before);
    let isDone = false;
    const replacing = replaceFile(path, after).finally(() => {
      isDone = true;
    });
    const seen = new Set<number>();
    for (; !isDone; await setImmediate()) seen.add(statSync(path).size);
    await replacing;
    expect([...seen]).toEqual([2_000_000]);
    expect(readFileSync(path, "utf8") === after).toBe(true);
  });
});

describe("the lock", () => {
  test("concurrent edits take turns", async () => {
    const path = fileWith("0");
    const increment = async () => replaceFile(path, `${Number(await readText(path, { what })) + 1}`);
    await Promise.all(Array.from({ length: 5 }, () => withLock(path, increment)));
    expect(readFileSync(path, "utf8")).toBe("5");
  });

  test("an edit that fails lets go", async () => {
    const path = fileWith("");
    await expect(withLock(path, () => Promise.reject(new Error("no")))).rejects.toThrow("no");
    expect(await withLock(path, async () => "next")).toBe("next");
  });

  const startHolder = (...args: string[]) => startProgram(join(import.meta.dirname, "lock-holder.ts"), args);

  test("processes take turns, even while an edit waits", async () => {
    const path = fileWith("0");
    await Promise.all([1, 2, 3].map(() => startHolder(path, "10", "30").exited));
    expect(readFileSync(path, "utf8")).toBe("30");
  });

  test("a holder that is killed leaves nothing for a person to remove", async () => {
    const path = fileWith("0");
    const holder = startHolder(path, "1", "600000");
    await holder.printed(/holding/);
    await holder.kill();
    await withLock(path, () => replaceFile(path, "next"));
    expect(readFileSync(path, "utf8")).toBe("next");
  });
});

describe("the directory", () => {
  test("a setting's variable outranks the folder, and a named folder outranks SELLO_DIR", () => {
    vi.stubEnv("SELLO_POLICY", "");
    vi.stubEnv("SELLO_DIR", "");
    expect(defaultPath("policy")).toBe(join(".sello", "log.policy"));
    vi.stubEnv("SELLO_DIR", "env");
    expect([defaultPath("policy"), defaultPath("policy", "named")]).toEqual([
      join("env", "log.policy"),
      join("named", "log.policy"),
    ]);
    vi.stubEnv("SELLO_POLICY", "mine");
    expect(defaultPath("policy", "named")).toBe("mine");
  });

  test("a variable may list several paths", () => {
    vi.stubEnv("SELLO_ROOT_PUB", " a.json , b.json,");
    expect(defaultPaths("rootPub")).toEqual(["a.json", "b.json"]);
  });

  test("a new folder is private and hidden from git; an existing one is left, unless it is a .sello", async () => {
    const dir = tempDir();
    mkdirSync(join(dir, ".sello"));
    for (const path of [dir, join(dir, ".sello"), join(dir, "keys")]) await makePrivateFolder(path);
    expect(readdirSync(dir).sort()).toEqual([".sello", "keys"]);
    for (const name of [".sello", "keys"])
      expect(readFileSync(join(dir, name, ".gitignore"), "utf8")).toBe("*\n");
    expect(statSync(join(dir, "keys")).mode & 0o777).toBe(0o700);
  });
});

describe("store formats", () => {
  const format = { kind: "log", version: 1 } as const;

  test("several may make one store at once, and it opens again", async () => {
    const folder = join(tempDir(), "store");
    await Promise.all([1, 2, 3].map(() => claimStoreFolder(folder, format)));
    await claimStoreFolder(folder, format);
    expect(readFileSync(join(folder, "FORMAT"), "utf8")).toBe("sello log store 1\n");
  });

  test.for([
    ["sello log store 2", "upgrade sello-receipts"],
    ["sello log store 10", "upgrade sello-receipts"],
    ["sello outbox store 1", "name another folder"],
    ["", "name another folder"],
  ])("a folder marked %j is refused and untouched", async ([found, advice]) => {
    const path = fileWith(found, "FORMAT");
    const folder = join(path, "..");
    await expect(claimStoreFolder(folder, format)).rejects.toMatchObject({
      code: "store-format",
      message: expect.stringContaining(advice),
    });
    expect([readdirSync(folder), readFileSync(path, "utf8")]).toEqual([["FORMAT"], found]);
  });
});
