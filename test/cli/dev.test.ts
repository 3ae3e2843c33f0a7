import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openNotary } from "../../src/index.ts";
import { sello, startSello } from "../support/processes.ts";
import { tempDir } from "../support/temp-dir.ts";

async function dev(cwd: string, port = "0") {
  const running = startSello(["dev", "--port", port], { cwd });
  const [, bound] = await running.printed(/listening on http:\/\/127\.0\.0\.1:(\d+)\/api[\s\S]*Ready/);
  return { ...running, port: bound };
}

test("dev makes all that a service and an owner need, and its log survives kill -9", async () => {
  const cwd = tempDir();
  const dir = join(cwd, ".sello");
  const first = await dev(cwd);
  const token = readFileSync(join(dir, "token.jwt"), "utf8");
  expect(first.output.stdout).toMatch(/^Starting/);
  expect(first.output.stdout).not.toContain(token);
  expect(readFileSync(join(dir, ".gitignore"), "utf8")).toBe("*\n");
  for (const name of ["owner.key.json", "token.jwt"])
    expect(statSync(join(dir, name)).mode & 0o777).toBe(0o600);

  const notary = await openNotary({ dir });
  await notary.wrap("greet", (name: string) => `hello ${name}`)("Ada", { token });
  await notary.close();
  // The witnesses share its stderr, so this resolves only once they have ended too.
  await first.kill();
  expect((await sello(["reconstruct"], { cwd })).code).toBe(4);

  const second = await dev(cwd, first.port);
  const { code, stdout } = await sello(["reconstruct", "--json"], { cwd });
  expect(code).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({
    events: [{ service: "localhost/dev", actionType: "greet", status: "success" }],
    logs: [{ url: `https://localhost:${first.port}/api`, completeness: "proven" }],
  });
  expect(await sello(["dev", "--port", first.port], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("in use"),
  });
  expect(await second.kill("SIGINT")).toMatchObject({ code: 0, stderr: "" });
});

test("dev on another port overwrites no key, no token and no policy of the user's own", async () => {
  const cwd = tempDir();
  const read = (...path: string[]) => readFileSync(join(cwd, ".sello", ...path), "utf8");
  const first = await dev(cwd);
  const before = {
    key: read("owner.key.json"),
    token: read("token.jwt"),
    policy: `# mine\n${read("log.policy")}`,
  };
  writeFileSync(join(cwd, ".sello/log.policy"), before.policy);

  const second = await dev(cwd);
  expect({
    key: read("owner.key.json"),
    token: read("dev", first.port, "token.jwt"),
    policy: read("log.policy"),
  }).toEqual(before);
  expect(read("token.jwt")).toBe(read("dev", second.port, "token.jwt"));
  expect(second.output.stderr).toContain("log.policy is your own");
});

test("the demo tells its whole story, and leaves nothing behind", async () => {
  const [cwd, tmp] = [tempDir(), tempDir()];
  const { code, stdout, stderr } = await sello(["demo"], {
    cwd,
    env: { TMPDIR: tmp, SELLO_POLICY: "nowhere" },
  });
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  expect(stdout).toMatch(
    /success[\s\S]*error[\s\S]*denied[\s\S]*proven[\s\S]*4 agreed[\s\S]*hidden:.*\n.*claimed:.*\n.*altered:[\s\S]*signature-invalid[\s\S]*key-revoked[\s\S]*receipt-withheld/,
  );
  expect(readdirSync(tmp).filter((name) => name.startsWith("sello-"))).toEqual([]);
  expect(existsSync(join(cwd, ".sello"))).toBe(false);
});
