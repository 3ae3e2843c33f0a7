import { stampDocument } from "../../src/conarium/anchor/stamp.ts";

// Stamps one file until it is killed, and prints the seq of each row that it was told is saved.
const [file, calendar] = process.argv.slice(2) as [string, string];
for (;;) console.log((await stampDocument(file, { calendars: [calendar] })).seq);
