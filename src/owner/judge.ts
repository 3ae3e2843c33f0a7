import { expected } from "../error.ts";
import { checkRevocation, type VerifiedReceipt } from "./check-receipt.ts";
import { REVOCATION_UNCHECKED } from "./check-revocation.ts";
import { type Inspection, isExpected } from "./inspect.ts";
import { type ProvenUnder, type WitnessCheck, witnessCheck } from "./revocation.ts";
import { Tally } from "./tally.ts";
import { isDiscreet, type LogSource, type Run, type Visit } from "./visit.ts";

/** Has the last word on each of one log's entries, in the light of today's revocations. */
export class Judge {
  readonly tally = new Tally();
  /** Receipts under revoked keys, for which the log has yet to show a checkpoint. */
  readonly #undecided = new Map<number, [VerifiedReceipt, ProvenUnder]>();
  /** A worker sends a new copy of each text that many receipts share. */
  readonly #texts = new Map<string, string>();
  readonly #source: LogSource;
  readonly #run: Run;

  constructor(source: LogSource, run: Run) {
    this.#source = source;
    this.#run = run;
  }

  /**
   * Enters inspections in the tally. Returns the leaves that are not the owner's valid receipts.
   *
   * @param repeatsBelow The entries before this index may have been counted already.
   */
  async judge(
    inspections: readonly Inspection[],
    under: ProvenUnder,
    visit: Visit,
    repeatsBelow = 0,
  ): Promise<Set<number>> {
    const { registry, services } = this.#run;
    const log = this.#source.log.url;
    const junk = new Set<number>();
    const revoked: [VerifiedReceipt, ProvenUnder][] = [];
    for (const { index, placed, attestation, failure } of inspections) {
      const service = placed && registry.signers.get(placed.kid)?.service;
      if (placed && !isExpected(service, services)) {
        if (index >= repeatsBelow) this.tally.countApart(service ?? null);
        junk.add(index);
        continue;
      }
      let refusal = failure;
      try {
        if (placed && service !== undefined) checkRevocation(placed, registry);
      } catch (thrown) {
        refusal = expected(thrown);
      }
      if (refusal) {
        this.tally.reject({ log, index, code: refusal.code, message: refusal.message }, index < repeatsBelow);
        junk.add(index);
      } else if (placed && attestation && !this.tally.receipts.has(index)) {
        const receipt = this.#receiptOf(attestation, index, placed.integratedTime);
        if (registry.revoked.has(placed.kid)) revoked.push([receipt, under]);
        else this.tally.receipts.set(index, receipt);
      }
    }
    if (isDiscreet(this.#run)) for (const item of revoked) this.#undecided.set(item[0].index, item);
    else if (revoked.length > 0) await this.#askWitnesses(revoked, visit);
    return junk;
  }

  /** Asks again about what an earlier visit had to leave out, or what a discreet one put off. */
  reconsider(visit: Visit, check?: WitnessCheck): Promise<void> | undefined {
    return this.#undecided.size > 0
      ? this.#askWitnesses([...this.#undecided.values()], visit, check)
      : undefined;
  }

  async #askWitnesses(
    receipts: readonly [VerifiedReceipt, ProvenUnder][],
    visit: Visit,
    check: WitnessCheck = witnessCheck(this.#source, visit, this.#run.memory),
  ): Promise<void> {
    for (const [receipt, under] of receipts) {
      const { log, index, kid } = receipt;
      this.#undecided.delete(index);
      try {
        await check(index, this.#run.registry.revoked.get(kid) as number, under);
        this.tally.receipts.set(index, receipt);
      } catch (thrown) {
        const { code, message } = expected(thrown);
        if (code === REVOCATION_UNCHECKED) {
          this.#undecided.set(index, [receipt, under]);
          visit.spoil({
            code,
            severity: "unchecked",
            message: `entry ${index} of ${log} is left out: ${message}`,
          });
        } else this.tally.reject({ log, index, code, message }, false);
      }
    }
  }

  #receiptOf(
    said: NonNullable<Inspection["attestation"]>,
    index: number,
    integratedTime: number,
  ): VerifiedReceipt {
    if (said.call) said.call.stream = this.#shared(said.call.stream);
    return {
      log: this.#source.log.url,
      index,
      integratedTime,
      kid: this.#shared(said.kid),
      service: this.#shared(said.service),
      tokenReference: this.#shared(said.tokenReference),
      actionType: this.#shared(said.actionType),
      status: this.#shared(said.status),
      outcome: said.outcome,
      timestamp: said.timestamp,
      inputHash: said.inputHash,
      outputHash: said.outputHash,
      call: said.call,
      fields: said.fields,
    };
  }

  #shared<T extends string>(text: T): T {
    const known = this.#texts.get(text);
    if (known === undefined) this.#texts.set(text, text);
    return (known ?? text) as T;
  }
}
