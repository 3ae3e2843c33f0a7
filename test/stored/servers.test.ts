import { rmSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { exportLog } from "../../log-server/export/export.ts";
import { folderDestination } from "../../log-server/export/place.ts";
import { restoreLog } from "../../log-server/export/restore.ts";
import { openLogStore } from "../../log-server/store/open.ts";
import { openWitnessStore } from "../../log-server/witness/open-store.ts";
import { createWitness } from "../../log-server/witness/witness.ts";
import { folderLog } from "../../src/client/folder-log.ts";
import { readSigningKey } from "../../src/index.ts";
import { readPolicy } from "../../src/io/policy-file.ts";
import { verifyFork } from "../../src/tlog/fork.ts";
import { archivesOf } from "../fixtures/archive.ts";
import { foldersIn, openNetwork } from "../fixtures/network.ts";
import { sharedCluster } from "../support/postgres.ts";
import { expectWholeAndGrowing, network, released, SIZE, sha256 } from "./released.ts";

const ORIGIN_HASH = sha256("test-only.example/log");
const newDatabase = sharedCluster();

describe.each(archivesOf("core"))("%s", (archive) => {
  test.for(["LMDB", "PostgreSQL"])(
    "a log and its witnesses in %s open whole, and go on",
    async (kind, context) => {
      const load = async (file: string) => {
        const { url, sql } = await newDatabase(context);
        await sql(text(file));
        return url;
      };
      const { dir, at, text } = released(archive);
      let stores = foldersIn(dir);
      if (kind === "PostgreSQL") {
        const shared = await load("log-and-witness.sql");
        stores = { log: shared, plain: shared, auditor: await load("auditor.sql") };
      }
      // Asked before the log starts, which would tell a witness that had forgotten.
      const { logs } = await readPolicy(at("log.policy"));
      for (const name of ["plain", "auditor"] as const) {
        const key = await readSigningKey(at(`${name}.key.json`), "witness");
        const store = await openWitnessStore(stores[name]);
        const audit = name === "auditor" ? () => folderLog(at("export")) : undefined;
        const { addCheckpoint } = createWitness({ key, logs, store, audit });
        const reply = await addCheckpoint(`old 0\n\n${text("export/checkpoint")}`).finally(store.close);
        expect(reply).toMatchObject({ status: 409, body: `${SIZE}\n` });
      }
      const { log, witnesses, audited } = await network(dir, { stores });
      await expectWholeAndGrowing(dir, log);

      // The auditor went on from its saved replay, and so read none of the first 256 leaves.
      const bundles = audited.filter(({ level }) => level === "entries");
      expect(bundles).toEqual([{ level: "entries", index: 1, width: 6 }]);
      for (const witness of Object.values(witnesses))
        expect((await witness.kept(ORIGIN_HASH, "checkpoint"))?.split("\n")[1]).toBe("262");
      const fork = JSON.parse((await witnesses.plain.kept(ORIGIN_HASH, "fork")) as string);
      expect(verifyFork(fork, logs[0].key)).toMatchObject({
        smaller: { size: SIZE },
        larger: { size: SIZE },
      });
    },
  );

  test("an export restores the whole log, and takes what the log adds", async () => {
    const { dir, at, text } = released(archive);
    const [trusted] = (await readPolicy(at("log.policy"))).logs;
    const destination = folderDestination(at("export"));
    rmSync(at("log-store"), { recursive: true });
    const empty = await openLogStore(at("log-store"));
    expect(await restoreLog({ source: destination, log: trusted, store: empty })).toEqual({
      from: 0,
      size: SIZE,
    });
    await empty.close();

    const { log, close } = await openNetwork(dir);
    await expectWholeAndGrowing(dir, log).finally(close);
    const store = await openLogStore(at("log-store"));
    const exported = await exportLog({ store, key: trusted.key, destination }).finally(store.close);
    expect(exported).toEqual({ from: SIZE, size: 262 });
    expect(text("export/checkpoint")).toMatch(/^test-only.example\/log\n262\n/);
  });
});
