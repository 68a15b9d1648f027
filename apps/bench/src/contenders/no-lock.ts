import type { Connect } from './contender.js';

/** Runs the work unprotected: the measure of the work itself, and the exclusion check's control. */
export const connect: Connect = async () => ({
  withLock: (_userId, work) => work(),
  close: async (): Promise<void> => {},
});
