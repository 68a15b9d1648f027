export const EXIT = { done: 0, notHeld: 1, weakened: 1, usage: 2, failed: 3 } as const;

/** The command was given wrongly, so that trying again would not help. */
export class UsageError extends Error {}

/** Runs code that reads the user's input, and turns what it throws into a `UsageError`. */
export function fromUser<T>(read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw toUsageError(error);
  }
}

/** Also rewords the module's messages, which say "lock option" for what is a flag or the URL here. */
export function toUsageError(error: unknown): UsageError {
  const { message } = error as Error;
  return new UsageError(
    message
      .replace(/^The lock option URL\./, "The URL's ")
      .replace(/^The lock option/, 'The')
      .replaceAll('\n', ' '),
  );
}
