import { type Action, NO_OUTPUT } from "./body.ts";

/**
 * What every heartbeat says of its action. An agent may get to choose an action type, but no input
 * hashes to zero, and no author may write the `sello.heartbeat` field that goes with this.
 */
export const HEARTBEAT: Omit<Action, "timestamp"> = {
  actionType: "sello.heartbeat",
  status: "success",
  inputHash: NO_OUTPUT,
  outputHash: NO_OUTPUT,
};
