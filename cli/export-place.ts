import type { Destination } from "../log-server/export/place.ts";
import { folderDestination } from "../log-server/export/place.ts";
import { s3Destination } from "../log-server/export/s3.ts";
import { SelloError } from "../src/error.ts";

export const S3_HELP = `
An s3:// place needs SELLO_S3_ENDPOINT, SELLO_S3_ACCESS_KEY_ID and SELLO_S3_SECRET_ACCESS_KEY.
It also reads SELLO_S3_REGION (default: us-east-1) and SELLO_S3_SESSION_TOKEN.`;

/** A folder, or `s3://bucket/prefix`. Secrets come from variables alone, since others can read a command line. */
export function destinationAt(location: string): Destination {
  if (!/^s3:\/\//i.test(location)) {
    if (location !== "" && !/^\w+:\/\//.test(location)) return folderDestination(location);
    throw new SelloError("usage", "an export lies in a folder, or at s3://BUCKET/PREFIX");
  }
  const optional = (name: string): string | undefined => process.env[`SELLO_S3_${name}`]?.trim() || undefined;
  const required = (name: string): string => {
    const value = optional(name);
    if (value) return value;
    throw new SelloError("usage", `${location} needs SELLO_S3_${name} to be set`);
  };
  return s3Destination(location, {
    endpoint: required("ENDPOINT"),
    region: optional("REGION") ?? "us-east-1",
    accessKeyId: required("ACCESS_KEY_ID"),
    secretAccessKey: required("SECRET_ACCESS_KEY"),
    sessionToken: optional("SESSION_TOKEN"),
  });
}
