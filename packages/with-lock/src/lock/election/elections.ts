import type { CallSite } from '../support/runtime.js';
import { Election, type ElectionHost } from './election.js';

/**
 * No other process may lead this soon after a run has begun. If its clock is behind, it would run
 * the same tick of a schedule again.
 */
const HAND_OVER_DELAY = 1000;

/** All elections of one app. */
export class Elections {
  private readonly all = new Set<Election>();
  private readonly byKey = new Map<string, Election>();
  /** Set by `leadOnlyDuringRuns`. The elections are stopped whenever the count of runs falls to 0. */
  private onlyDuringRuns: { runs: number; stopped: Promise<unknown> | undefined } | undefined;

  /** @param mayLead False for an app that must never lead, and for any once it begins to shut down. */
  constructor(
    private readonly host: ElectionHost,
    public mayLead: boolean,
  ) {}

  /** An election of the caller's own. It contends for the key even with others in this app. */
  create(key: string): Election {
    const election: Election = new Election(this.host, key, () => this.all.delete(election));
    this.all.add(election);
    if (!this.mayLead) void election.stop();
    return election;
  }

  /** The election that all of the app's decorated methods share for this key. */
  shared(key: string): Election {
    const election = this.byKey.get(key) ?? this.create(key);
    this.byKey.set(key, election);
    return election;
  }

  /** Runs the work if this app leads the key, and else gives `undefined`. */
  async runIfLeading(key: string, work: () => unknown, site: CallSite): Promise<unknown> {
    const { onlyDuringRuns } = this;
    if (!onlyDuringRuns) return this.shared(key).runIfLeading(work, site, HAND_OVER_DELAY);
    onlyDuringRuns.runs++;
    try {
      await onlyDuringRuns.stopped;
      return await this.shared(key).runIfLeading(work, site);
    } finally {
      if (--onlyDuringRuns.runs === 0) {
        onlyDuringRuns.stopped = Promise.all(
          [...this.byKey.values()].map((election) => election.stop()),
        );
        this.byKey.clear();
        await onlyDuringRuns.stopped;
      }
    }
  }

  /**
   * Makes each term end with its runs. It is for an engine that nobody will close, as in a unit
   * test, where a term would renew its lease for ever and keep the process alive.
   */
  leadOnlyDuringRuns(): void {
    this.onlyDuringRuns = { runs: 0, stopped: undefined };
  }

  /** Stops all elections, and any that are created later. The engine's drain waits for their work. */
  stopAll(): void {
    this.mayLead = false;
    for (const election of this.all) void election.stop();
  }
}
