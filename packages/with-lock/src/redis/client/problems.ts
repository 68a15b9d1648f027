/** Why no lock can be taken, for tools that advise on it. */
export type ProblemKind =
  'forbidden' | 'unknown command' | 'full' | 'sharded' | 'replication' | 'unproven' | 'grace';

/** A cause that the library has found out by itself. */
export class Problem extends Error {
  constructor(
    readonly kind: ProblemKind,
    message: string,
  ) {
    super(message);
  }
}
