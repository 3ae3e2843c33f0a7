/** One file of cases, and what the manifest says about it. */
export interface Suite {
  name: string;
  /** What an implementation does with each input, and what it must give. */
  operation: string;
  /** Inputs that every case has, unless it gives its own. */
  common?: object;
  cases: Case[];
}

export interface Case {
  name: string;
  input: object;
  /** Written out by the generator. No verifier is ever asked for it. */
  expected: object;
}

export function refused(error: string, name: string, input: object): Case {
  return { name, input, expected: { error } };
}
