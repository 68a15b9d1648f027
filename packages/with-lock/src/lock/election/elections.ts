import { Election, type ElectionHost } from './election.js';

/** All elections of one app. */
export class Elections {
  private readonly all = new Set<Election>();
  private readonly byKey = new Map<string, Election>();

  /** @param mayLead False for an app that must never lead. */
  constructor(
    private readonly host: ElectionHost,
    private mayLead: boolean,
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

  /** Stops all elections, and any that are created later. The engine's drain waits for their work. */
  stopAll(): void {
    this.mayLead = false;
    for (const election of this.all) void election.stop();
  }
}
