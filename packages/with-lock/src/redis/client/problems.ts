/** Why no lock can be taken, for tools that advise on it. */
export type ProblemKind =
  'forbidden' | 'unknown command' | 'full' | 'sharded' | 'replication' | 'unproven' | 'grace';

/** An error that the library raises itself, with a kind so that nobody has to match its text. */
export class Problem extends Error {
  constructor(
    readonly kind: ProblemKind,
    message: string,
  ) {
    super(message);
  }
}
