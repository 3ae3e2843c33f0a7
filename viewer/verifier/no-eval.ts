import { config } from "zod";

// Zod would try `new Function` as each schema is made, and the page's policy forbids that.
config({ jitless: true });
