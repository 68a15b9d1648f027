import { OptionError } from '../../common/option-error.js';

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

/** Rewords an error about a module option, since here the user gave a flag or a part of the URL. */
export function toUsageError(error: unknown): UsageError {
  if (!(error instanceof OptionError))
    return new UsageError((error as Error).message.replaceAll('\n', ' '));
  return new UsageError(`The ${error.option.replace('.', "'s ")} ${error.problem}`);
}
