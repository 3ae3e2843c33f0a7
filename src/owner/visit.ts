import type { LogApi } from "../client/log-api.ts";
import { expected } from "../error.ts";
import type { TreeHead } from "../tlog/merkle.ts";
import type { TrustedLog } from "../tlog/policy.ts";
import { verifyWitnessedCheckpoint, type WitnessedCheckpoint } from "../tlog/witnessed.ts";
import { checkFreshness, type History, recallHistory } from "./history.ts";
import type { InspectionKeys } from "./inspect.ts";
import type { Inspector } from "./inspector.ts";
import type { OwnerMemory, Shelf } from "./memory.ts";
import type { Finding } from "./report.ts";
import { Findings } from "./tally.ts";

export interface LogSource {
  log: TrustedLog;
  api: LogApi;
  /** Set for a retired log: its last checkpoint. */
  final?: TreeHead;
}

/** What all the logs of one query share. */
export interface Run extends InspectionKeys {
  /** The known references, in hex. */
  agents: ReadonlyMap<string, unknown>;
  scan: boolean;
  /** Set for private lookups. */
  hideAmong?: number;
  memory: OwnerMemory;
  now(): number;
  signal?: AbortSignal;
}

/** Whether no request may show which entries are the owner's. A plain lookup shows that anyway. */
export function isDiscreet({ hideAmong, agents }: Run): boolean {
  return hideAmong !== undefined || agents.size === 0;
}

/** One round of questions to one log, and what was wrong with its answers. */
export class Visit {
  readonly history: History;
  readonly served = new Set<WitnessedCheckpoint>();
  /** Kept checkpoints that vouched for receipts under revoked keys. */
  readonly vouching = new Set<WitnessedCheckpoint>();
  readonly findings = new Findings();
  /** Whether nothing can be missing. */
  isWhole = true;
  readonly inspector: Inspector;
  readonly #source: LogSource;
  readonly #run: Run;

  constructor(source: LogSource, run: Run, inspector: Inspector) {
    this.history = recallHistory(source.log, source.api, run.memory);
    this.inspector = inspector;
    this.#source = source;
    this.#run = run;
  }

  /** A log that is down would make every further question wait for its own time-out. */
  get isDown(): boolean {
    return this.findings.has("unreachable");
  }

  spoil(finding: Finding): void {
    this.isWhole = false;
    this.findings.add({ ...finding, log: this.#source.log.url });
  }

  /** For what kept the log from answering. */
  fail(thrown: unknown): void {
    const { code, message } = expected(thrown);
    this.spoil({ code, severity: "unchecked", message });
  }

  /** Notes a checkpoint on which the answer rests. */
  rely(checkpoint: WitnessedCheckpoint): void {
    if (this.served.has(checkpoint)) return;
    this.served.add(checkpoint);
    const stale = checkFreshness(checkpoint, this.#source.log, this.#run.now(), this.#source.final);
    if (stale) this.spoil(stale);
  }

  /** A full disk costs the next run time, and must not cost this one its report. */
  save(shelves: readonly Shelf[], vouching: readonly WitnessedCheckpoint[]): void {
    try {
      this.#run.memory.save(this.#source.log, shelves, vouching);
    } catch (thrown) {
      const { code, message } = expected(thrown);
      this.findings.add({ code, severity: "unchecked", message });
    }
    for (const checkpoint of vouching) this.vouching.delete(checkpoint);
  }

  async newestCheckpoint(): Promise<WitnessedCheckpoint | undefined> {
    try {
      return verifyWitnessedCheckpoint(await this.#source.api.checkpoint(), this.#source.log);
    } catch (thrown) {
      this.fail(thrown);
      return undefined;
    }
  }
}
