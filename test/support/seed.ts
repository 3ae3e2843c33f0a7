import fc from "fast-check";

// Property tests try the same cases on every run, unless SELLO_TEST_SEED asks for others.
fc.configureGlobal({ seed: Number(process.env.SELLO_TEST_SEED ?? 1) });
