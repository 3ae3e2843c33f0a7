const STORED_AS = "sello-view-secret";

/** The server answered, and the answer was no. */
export class Refusal extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/**
 * Takes the secret out of the address bar, where it could be copied or seen on a shared screen.
 * Session storage belongs to this port and tab, whereas a cookie would go to every port of the host.
 */
export function keepSecret(): void {
  if (location.hash.length <= 1) return;
  sessionStorage.setItem(STORED_AS, location.hash.slice(1));
  history.replaceState(null, "", location.pathname);
}

export async function ask(path: string, init?: RequestInit): Promise<Response> {
  const headers = { authorization: `Bearer ${sessionStorage.getItem(STORED_AS)}` };
  const response = await fetch(`/api/${path}`, { ...init, headers });
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response;
}

export async function downloadEvidence(ids: number[]): Promise<void> {
  const response = await ask("evidence", { method: "POST", body: JSON.stringify(ids) });
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: "evidence.json" }).click();
  URL.revokeObjectURL(href);
}
