export type * from "./service/notary.ts";
export { CallRefused, Denied } from "./service/refusal.ts";
