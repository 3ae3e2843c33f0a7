import { CONARIUM_TARGETS } from "./conarium-targets.ts";
import { FILE_TARGETS } from "./file-targets.ts";
import { IDENTITY_TARGETS } from "./identity-targets.ts";
import { LOG_TARGETS } from "./log-targets.ts";
import { RECEIPT_TARGETS } from "./receipt-targets.ts";
import { REPLY_TARGETS } from "./reply-targets.ts";

export const TARGETS = {
  ...RECEIPT_TARGETS,
  ...IDENTITY_TARGETS,
  ...LOG_TARGETS,
  ...REPLY_TARGETS,
  ...FILE_TARGETS,
  ...CONARIUM_TARGETS,
};
