/**
 * Resolves when a server should stop: on SIGINT or SIGTERM or, if `sello dev` started it, when that ends.
 *
 * @param url Where it listens, which a parent process is told.
 */
export function untilStopped(url: string): Promise<void> {
  if (process.connected) process.send?.({ url });
  return new Promise((resolve) => {
    const stop = (): void => {
      // With these gone, a second signal ends the process at once.
      process.off("SIGINT", stop).off("SIGTERM", stop).off("disconnect", stop);
      resolve();
    };
    process.on("SIGINT", stop).on("SIGTERM", stop).on("disconnect", stop);
    // The parent may have died while this process was starting.
    if (process.connected === false) stop();
  });
}
