import { formatTimestamp } from "../receipt/timestamp.ts";
import type { TrustedLog } from "../tlog/policy.ts";
import { quorumsIntersect } from "../tlog/quorum.ts";
import { Horizons } from "./horizons.ts";
import type { Inspector } from "./inspector.ts";
import { Judge } from "./judge.ts";
import { Lookups } from "./lookups.ts";
import type { Shelf } from "./memory.ts";
import { PrivateLookups } from "./private-lookups.ts";
import type { Completeness, Finding, LogReport } from "./report.ts";
import { Scan } from "./scan.ts";
import type { Tally } from "./tally.ts";
import { isDiscreet, type LogSource, type Run, Visit } from "./visit.ts";

export interface LogAnswer {
  report: LogReport;
  findings: Finding[];
}

/** One query of one log. It can be read again and again, and then asks only for what is new. */
export class LogQuery {
  readonly scan: Scan | undefined;
  readonly #source: LogSource;
  readonly #run: Run;
  readonly #judge: Judge;
  readonly #lookups: Lookups | PrivateLookups;
  readonly #horizons: Horizons | undefined;
  #hasRecalled = false;

  /** It reads the shelves before any visit recalls the checkpoint, which therefore covers all that they hold. */
  constructor(source: LogSource, run: Run) {
    this.#source = source;
    this.#run = run;
    this.#judge = new Judge(source, run);
    this.#lookups =
      run.hideAmong !== undefined && run.agents.size > 0
        ? new PrivateLookups(source, run, this.#judge, run.hideAmong)
        : new Lookups(source, run, this.#judge);
    this.#horizons = isDiscreet(run) ? new Horizons(source, run.memory) : undefined;
    this.scan = run.scan ? new Scan(source, run, this.#judge) : undefined;
  }

  get tally(): Tally {
    return this.#judge.tally;
  }

  async read(inspector: Inspector, onProgress?: (done: number, total: number) => void): Promise<LogAnswer> {
    const { scan } = this;
    const visit = new Visit(this.#source, this.#run, inspector);
    const lookups = this.#lookups;
    const [plain, hidden] = lookups instanceof Lookups ? [lookups] : [undefined, lookups];
    const needsNewest = scan !== undefined || !plain || plain.hasProgress;
    const newest = needsNewest ? await visit.newestCheckpoint() : undefined;
    if (!this.#hasRecalled) {
      await plain?.recall(visit);
      await scan?.recall(visit);
    } else if (!this.#horizons) await this.#judge.reconsider(visit);
    this.#hasRecalled = true;

    const settle = (): Promise<boolean> => this.#settle(visit);
    const onLookup = scan ? undefined : onProgress;
    if (newest) await lookups.read(visit, newest, settle, onLookup);
    else if (!needsNewest) await plain?.read(visit, undefined, settle, onLookup);
    if (newest && scan) visit.rely(newest);
    const isOneHistory = await settle();
    if (isOneHistory && newest && scan) this.#save(visit, await scan.read(visit, newest, onProgress));
    if (this.#horizons) {
      const revoked = [...this.#run.registry.revoked].filter(([kid]) => scan || hidden?.hasMet(kid));
      const times = revoked.map(([, time]) => time);
      const check = await this.#horizons.survey(times, visit, isOneHistory);
      await hidden?.open(visit);
      await this.#judge.reconsider(visit, check);
      this.#save(visit, []);
    }
    return { report: this.#reportOf(visit), findings: visit.findings.list() };
  }

  /** Saves the finished lookups, if all that the log has served so far is of one history. */
  async #settle(visit: Visit): Promise<boolean> {
    const conclude = this.#lookups.takeFinished();
    // Lookups go on meanwhile, and what they add rests on checkpoints that this does not compare.
    const vouching = [...visit.vouching];
    const conflicts = await visit.history.settle([...visit.served]);
    for (const finding of conflicts) visit.spoil(finding);
    const isOneHistory = conflicts.length === 0;
    const shelves = conclude(isOneHistory);
    if (isOneHistory) this.#save(visit, shelves, vouching);
    return isOneHistory;
  }

  #save(visit: Visit, shelves: readonly Shelf[], vouching = [...visit.vouching]): void {
    if (shelves.length + vouching.length > 0) visit.save(shelves, vouching);
  }

  #reportOf({ served, isWhole }: Visit): LogReport {
    const { log } = this.#source;
    const checkpoints = [...served];
    if (checkpoints.length === 0) return uncheckedLog(log.url);
    const oldest = checkpoints.reduce((a, b) => (b.asOf < a.asOf ? b : a));
    const hiddenAmong = this.#lookups instanceof PrivateLookups ? this.#lookups.hiddenAmong : undefined;
    const isIndexSound = this.scan !== undefined || checkpoints.every(({ audited }) => audited);
    return {
      url: log.url,
      completeness: isWhole ? completenessOf(log, isIndexSound) : "unknown",
      asOf: formatTimestamp(Math.min(oldest.asOf, this.#run.now())),
      size: oldest.size,
      witnesses: oldest.cosigners,
      ...(hiddenAmong !== undefined && { hiddenAmong }),
    };
  }
}

export function uncheckedLog(url: string): LogReport {
  return { url, completeness: "unknown", asOf: null, size: null, witnesses: [] };
}

/** Only auditors or a scan vouch for the index, and only quorums that must overlap rule out a second history. */
function completenessOf({ quorum }: TrustedLog, isIndexSound: boolean): Completeness {
  return isIndexSound && quorum && quorumsIntersect(quorum) ? "proven" : "attested";
}
