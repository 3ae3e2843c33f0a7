import { defineConfig } from "vitest/config";

export default defineConfig({
  ssr: { resolve: { conditions: ["sello-source", "node"] } },
  test: {
    include: ["test/**/*.test.ts"],
    setupFiles: ["test/support/seed.ts"],
    reporters: ["default", "./test/support/skip-reporter.ts"],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    maxWorkers: 2,
  },
});
