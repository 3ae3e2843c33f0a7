import { copyFileSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { listen } from "../../src/io/listen.ts";
import { sello, startProgram, startSello } from "../support/processes.ts";
import { tempDir } from "../support/temp-dir.ts";

const LOG_URL = "https://log.test/2027";
const SERVICE = "payments.example/mcp";
const WITNESSES = ["a", "b", "c"];
const PARTIES = ["owner", "issuer", "root", "service", "log", ...WITNESSES];
const REGISTRY = ["registry.json", "registry.json.sig", "root.pub.json"];
const SLOWLY = { timeout: 60_000, interval: 100 };
const example = (name: string) => join(import.meta.dirname, "../../examples", name);

test("parties that each hold only their own key reach a proven trail, and keep it through a rotation, an outage and a restore", async () => {
  const cwd = tempDir();
  const as = (party: string) => ({ cwd, env: { SELLO_DIR: party } });
  async function run(party: string, command: string) {
    const { code, stdout, stderr } = await sello(command.split(" "), as(party));
    expect(code, `${party}: ${command}\n${stdout}${stderr}`).toBe(0);
    return stdout;
  }
  async function serve(party: string, command: string) {
    const server = startSello(command.split(" "), as(party));
    return { ...server, address: (await server.printed(/listening on (\S+)\n/))[1] };
  }
  function hand(from: string, names: string[], ...to: string[]) {
    for (const party of to)
      for (const name of names) copyFileSync(join(cwd, from, name), join(cwd, party, name));
  }
  const savePolicy = (text: string, ...parties: string[]) => {
    for (const party of parties) writeFileSync(join(cwd, party, "log.policy"), text);
  };

  const printed = await Promise.all([
    run("log", `keygen log --url ${LOG_URL}`),
    ...WITNESSES.map((name) => run(name, `keygen witness --kid ${name}.test/w`)),
    run("service", `keygen service --service ${SERVICE} --kid first`),
    ...["owner", "issuer", "root"].map((role) => run(role, `keygen ${role}`)),
  ]);
  const [logVkey, ...witnessVkeys] = printed.map((text) => text.match(/vkey +(\S+)/)?.[1]);
  hand("service", ["service.pub.json"], "root");
  await run("root", "registry add");
  hand("root", REGISTRY, "owner", "service", "log");
  hand("owner", ["owner.pub.json"], "issuer");
  hand("issuer", ["issuer.pub.json"], "service");
  await run("issuer", `token issue --log ${LOG_URL} --out agent/token.jwt --record owner/my.references`);

  // The auditor must know the log's address, and the log its witnesses', so one is chosen beforehand.
  const spare = await listen({ fetch: () => new Response() }, { isGuest: true });
  await spare.close();
  const logLine = `log ${logVkey} ${spare.url}/2027\n`;
  const serveLog = (store: string) => serve("log", `log serve --port ${spare.port} --store ${store}`);
  savePolicy(`${logLine}quorum none\n`, ...WITNESSES);
  const witnesses = await Promise.all(
    WITNESSES.map((name) => serve(name, `witness serve --port 0${name === "a" ? " --audit" : ""}`)),
  );
  const lines = witnesses.map(({ address }, i) => `witness ${WITNESSES[i]} ${witnessVkeys[i]} ${address}\n`);
  const groups = "group auditors 1 a\ngroup plain 1 b c\ngroup both all auditors plain\nquorum both\n";
  savePolicy(logLine + lines.join("") + groups, "owner", "service", "log");
  const log = await serveLog("log/first-store");

  let calls = 0;
  async function callAndProve() {
    const env = { SELLO_DIR: "service", PORT: "0" };
    const service = startProgram(example("mcp-server.ts"), [], { cwd, env });
    const [, url] = await service.printed(/listening on (\S+)\n/);
    expect(await startProgram(example("mcp-client.ts"), [url], as("agent")).exited).toMatchObject({
      code: 0,
    });
    const proven = new RegExp(`completeness proven.*\\n${++calls} calls?\\. Verified`, "s");
    await expect
      .poll(() => run("owner", "reconstruct --token-file owner/my.references"), SLOWLY)
      .toMatch(proven);
    await service.kill("SIGTERM");
  }
  await callAndProve();
  const reports = await Promise.all(PARTIES.map((party) => run(party, "doctor")));
  expect(reports[PARTIES.indexOf("log")]).toContain(`its vkey is ${logVkey}`);
  expect(reports[PARTIES.indexOf("a")]).toContain(`its vkey is ${witnessVkeys[0]}`);
  const withoutPath = await fetch(`${spare.url}/checkpoint`);
  expect((await withoutPath.json()).detail).toContain("its API is under /2027/");

  await run("service", `keygen service --service ${SERVICE} --kid second --out service/next.key.json`);
  hand("service", ["next.pub.json"], "root");
  await run("root", "registry add root/next.pub.json");
  hand("root", REGISTRY, "owner", "service", "log");
  for (const half of ["key", "pub"])
    renameSync(join(cwd, `service/next.${half}.json`), join(cwd, `service/service.${half}.json`));
  await run("root", "registry revoke first");
  hand("root", REGISTRY, "owner", "service", "log");
  await witnesses[2].kill();

  await log.kill("SIGTERM");
  await run("log", "log export export --final --store log/first-store");
  await run("keyless", "log restore export --store restored --policy owner/log.policy");
  await serveLog("restored");
  await callAndProve();
  const audit = await run("keyless", "log audit --policy owner/log.policy --service-pub root/next.pub.json");
  expect(audit).toMatch(/cosigned by a, b,.*\(2 receipts\)\n +1 receipt signed/s);

  const holders = readdirSync(cwd, { recursive: true, encoding: "utf8" }).filter(
    (path) => path.endsWith(".json") && /"d":/.test(readFileSync(join(cwd, path), "utf8")),
  );
  expect(holders.sort()).toEqual(
    PARTIES.map((party) => join(party, `${WITNESSES.includes(party) ? "witness" : party}.key.json`)).sort(),
  );
}, 240_000);
