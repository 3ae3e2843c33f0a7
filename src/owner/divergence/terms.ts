import { type Attested, hostOf } from "./attested.ts";
import type { Call } from "./calls.ts";
import type { Payload } from "./payload.ts";
import type { Period } from "./traces.ts";

/** What a pass compares. Texts are numbered, since a large trace is sorted by them in each pass; 0 is one that no receipt has. */
export interface Terms {
  name: number;
  host: number;
  input: number;
  /** 0 until `numberOutputs`. */
  output: number;
  isSuccess: boolean;
  isTaken: boolean;
}

export interface Seeker extends Terms, Period {
  call: Call;
  /** Whether the receipts have its very name. */
  isExact: boolean;
}

export interface Offer extends Terms {
  attested: Attested;
  time: number;
  isBound: boolean;
}

interface Known {
  nameFor(name: string): string | undefined;
  isBound(attested: Attested): boolean;
}

export function inTerms(
  calls: Call[],
  all: Attested[],
  known: Known,
): { seekers: Seeker[]; offers: Offer[] } {
  const [names, hosts, inputs] = [numbering(), numbering(), numbering()];
  const hostsByService = new Map<string, number>();
  const offers: Offer[] = [];
  for (const attested of all) {
    const { service, inputHash, status } = attested.event;
    const host = hostsByService.get(service) ?? hosts.add(hostOf(service));
    hostsByService.set(service, host);
    if (attested.isNamed) continue;
    offers.push({
      attested,
      time: attested.time,
      isBound: known.isBound(attested),
      name: names.add(attested.name),
      host,
      input: inputs.add(inputHash),
      output: 0,
      isSuccess: status === "success",
      isTaken: false,
    });
  }
  const seekers: Seeker[] = [];
  for (const call of calls) {
    const name = known.nameFor(call.name);
    seekers.push({
      call,
      start: call.start,
      end: call.end,
      isExact: name === call.name,
      name: name === undefined ? 0 : names.find(name),
      host: call.peer ? hosts.find(hostOf(call.peer)) : 0,
      input: firstAmong(call.inputs, inputs),
      output: 0,
      isSuccess: call.status === "success",
      isTaken: false,
    });
  }
  return { seekers, offers };
}

/** Whether no other seeker has its input, and just one offer does, so that no output can bear on how it pairs. */
export function unrivalled(seekers: Seeker[], offers: Offer[]): (seeker: Seeker) => boolean {
  const counts = new Uint32Array(offers.length + 1);
  for (const side of [seekers, offers])
    for (const { input } of side) counts[input] = (counts[input] as number) + 1;
  return ({ input }) => input !== 0 && counts[input] === 2;
}

export function numberOutputs(seekers: Seeker[], offers: Offer[]): void {
  const outputs = numbering();
  for (const offer of offers) offer.output = outputs.add(offer.attested.event.outputHash);
  for (const seeker of seekers) seeker.output = firstAmong(seeker.call.outputs, outputs);
}

interface Numbering {
  add(text: string): number;
  find(text: string): number;
}

function numbering(): Numbering {
  const numbers = new Map<string, number>();
  return {
    add: (text) => numbers.get(text) ?? numbers.set(text, numbers.size + 1).size,
    find: (text) => numbers.get(text) ?? 0,
  };
}

function firstAmong(payloads: Payload[], held: Numbering): number {
  for (const { hashes } of payloads) {
    for (const hash of hashes) {
      const number = held.find(hash);
      if (number) return number;
    }
  }
  return 0;
}
