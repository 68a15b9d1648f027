import type { ElectionHost } from './election.js';
import { Election } from './election.js';

/** All elections of one app. */
export class Elections {
  private readonly all = new Set<Election>();
  private readonly byKey = new Map<string, Election>();

  /** @param isStanding False for an app that must never lead. */
  constructor(
    private readonly host: ElectionHost,
    private isStanding: boolean,
  ) {}

  /** One that nobody else in the app has a part in. */
  create(key: string): Election {
    const election: Election = new Election(this.host, key, () => this.all.delete(election));
    this.all.add(election);
    if (!this.isStanding) void election.stop();
    return election;
  }

  /** The one that the app's methods share. */
  shared(key: string): Election {
    const election = this.byKey.get(key) ?? this.create(key);
    this.byKey.set(key, election);
    return election;
  }

  /** Later ones too. The engine's drain waits for their work. */
  stopAll(): void {
    this.isStanding = false;
    for (const election of this.all) void election.stop();
  }
}
