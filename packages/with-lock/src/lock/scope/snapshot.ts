/** The view of the data that a transaction gets with its first statement, and may keep until its end. */
export interface Snapshot {
  /** When that statement was sent, by `performance.now()`. `Infinity` until then. */
  readonly takenAt: number;
  /** Whether later statements read from it too. Nothing if only the database can say. */
  readonly isKept: boolean | undefined;
  /** Resolves once `isKept` is known. It never rejects. */
  askDatabase(): Promise<void>;
}
