import { expect } from "vitest";
import { type NotarizeOptions, notarize } from "../../src/service/mcp/index.ts";
import { testNotary } from "../support/notaries.ts";
import {
  connectClient,
  type Either,
  listenerFor,
  PATIENT,
  type Setup,
  serve,
  shop,
  shopState,
} from "./servers.ts";

/** `shop` behind `notarize`, with a real client connected to it. */
export async function start(
  setup: Setup,
  options?: NotarizeOptions,
  extend?: (server: Either) => void,
  clientOptions = {},
) {
  const made = await testNotary();
  const state = shopState();
  const served = await serve(
    listenerFor(setup, () => {
      const server = notarize(shop(setup.major, state), made.notary, options);
      extend?.(server);
      return server;
    }),
  );
  const settled = () => expect.poll(() => made.notary.status().running, PATIENT).toBe(0);
  const begun = () => expect.poll(() => state.ran, PATIENT).toContain("slow");
  const connected = await connectClient(setup, served.url, made.token, clientOptions);
  return { ...made, ...state, ...served, ...connected, settled, begun };
}
