import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { AwsClient } from "aws4fetch";
import { afterAll, type TestContext, vi } from "vitest";

const WEED = process.env.PATH.split(delimiter)
  .map((folder) => join(folder, "weed"))
  .find(existsSync);
const CREDENTIALS = { accessKeyId: "test-key", secretAccessKey: "test-secret", region: "us-east-1" };

/** SeaweedFS cannot be given port 0. */
async function freePorts(count: number) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

/** A real S3 server on loopback, with a bucket "logs", for a test file. It starts on first use. */
export function sharedSeaweed() {
  let starting: ReturnType<typeof start> | undefined;
  let stop = async () => {};
  afterAll(() => stop());

  async function start() {
    const dir = mkdtempSync(join(tmpdir(), "sello-test-"));
    const credentials = [{ accessKey: CREDENTIALS.accessKeyId, secretKey: CREDENTIALS.secretAccessKey }];
    const identities = [{ name: "exporter", credentials, actions: ["Admin", "Read", "Write", "List"] }];
    writeFileSync(join(dir, "s3.json"), JSON.stringify({ identities }));
    const ports = await freePorts(8);
    const portFlags = ["s3", "master", "volume", "filer"].flatMap((part, i) => [
      `-${part}.port=${ports[i]}`,
      `-${part}.port.grpc=${ports[4 + i]}`,
    ]);
    const flags = `-ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB=64
      -master.electionTimeout=1s -volume.max=32 -volume.minFreeSpace=0 -s3 -s3.port.iceberg=0 -s3.config=s3.json
      -dir=. -filer.localSocket=filer.sock -s3.localSocket=s3.sock`.split(/\s+/);
    const child = spawn(WEED, ["server", ...flags, ...portFlags], {
      cwd: dir,
      env: { HOME: dir },
      stdio: "ignore",
    });
    const closed = once(child, "close");
    stop = async () => {
      child.kill("SIGKILL");
      await closed;
      rmSync(dir, { recursive: true });
    };
    const endpoint = `http://127.0.0.1:${ports[0]}`;
    const client = new AwsClient({ ...CREDENTIALS, service: "s3", retries: 0 });
    await vi.waitFor(
      async () => {
        await client.fetch(`${endpoint}/logs`, { method: "PUT" });
        const { status } = await client.fetch(`${endpoint}/logs/probe`, { method: "PUT", body: "probe" });
        if (status !== 200) throw new Error(`SeaweedFS answered ${status}`);
      },
      { timeout: 50_000, interval: 200 },
    );
    return {
      settings: { ...CREDENTIALS, endpoint },
      get: (key: string) => client.fetch(`${endpoint}/logs/${key}`),
    };
  }

  return (context: TestContext) => {
    if (!WEED) context.skip('SeaweedFS is not installed: there is no "weed" on the PATH');
    starting ??= start();
    return starting;
  };
}
