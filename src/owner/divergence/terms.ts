import { type Attested, hostOf } from "./attested.ts";
import type { Call } from "./calls.ts";
import type { Payload } from "./payload.ts";
import type { Period } from "./traces.ts";

/** What a pass compares. Texts are numbered, since a large trace is sorted by them in each pass; 0 is one that no receipt has. */
export interface Terms {
  name: number;
  host: number;
  input: number;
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
  const [names, hosts, inputs, outputs] = [numbering(), numbering(), numbering(), numbering()];
  const hostsByService = new Map<string, number>();
  const offers: Offer[] = [];
  for (const attested of all) {
    const { service, inputHash, outputHash, status } = attested.event;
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
      output: outputs.add(outputHash),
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
      output: firstAmong(call.outputs, outputs),
      isSuccess: call.status === "success",
      isTaken: false,
    });
  }
  return { seekers, offers };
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
