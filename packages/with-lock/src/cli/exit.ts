export const EXIT = { done: 0, notHeld: 1, usage: 2, failed: 3 } as const;

/** The command was given wrongly, so that trying again would not help. */
export class UsageError extends Error {}

/** Gives what `read` makes of the user's input, and blames the user if it throws. */
export function fromUser<T>(read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw new UsageError((error as Error).message.replaceAll('\n', ' '));
  }
}
