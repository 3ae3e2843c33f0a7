import type { TestModule } from "vitest/node";

/** Names each skipped test with its reason, and prints the totals. In CI a skip fails the run. */
export default class SkipReporter {
  onTestRunEnd(modules: readonly TestModule[]) {
    const totals = { passed: 0, failed: 0, skipped: 0, pending: 0 };
    for (const test of modules.flatMap((module) => [...module.children.allTests()])) {
      const result = test.result();
      totals[result.state]++;
      if (result.state === "skipped" && result.note) console.log(`skipped: ${test.fullName}: ${result.note}`);
    }
    console.log(`${totals.passed} passed, ${totals.failed} failed, ${totals.skipped} skipped`);
    if (process.env.CI && totals.skipped > 0) {
      console.error("CI does not allow skipped tests.");
      process.exitCode = 1;
    }
  }
}
