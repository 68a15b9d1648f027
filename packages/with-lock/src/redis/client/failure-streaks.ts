const LONGEST_STREAK = 30_000;

interface Streak {
  since: number;
  limit: number;
}

/**
 * Tells when to reconnect because one kind of request has got only errors for a while. Whatever the
 * error says, the address may lead to a better server by now. Each kind is counted apart, because a
 * server that can't write still answers reads.
 */
export class FailureStreaks<Kind> {
  private readonly streaks = new Map<Kind, Streak>();

  constructor(private readonly firstLimit: number) {}

  succeeded(kind: Kind): void {
    if (this.streaks.size > 0) this.streaks.delete(kind);
  }

  /** Gives whether to reconnect. Each try that does not help doubles the time until the next. */
  failed(kind: Kind): boolean {
    const now = performance.now();
    const streak = this.streaks.get(kind) ?? { since: now, limit: this.firstLimit };
    this.streaks.set(kind, streak);
    if (now - streak.since < streak.limit) return false;
    streak.since = now;
    streak.limit = Math.min(2 * streak.limit, LONGEST_STREAK);
    return true;
  }
}
