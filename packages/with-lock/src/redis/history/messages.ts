// What beat.lua takes and gives, as JSON. Times and durations are milliseconds.

/** What an app has read on a roll that was open. */
export interface RollMemory {
  readonly roll: string;
  /** It rises whenever an app joins or goes. */
  readonly version: number;
  readonly count: number;
  /** The longest `restartGrace` among the apps. */
  readonly longest: number;
}

/** From a beat that was answered: the roll, the time, and the end of the app's entry. That is 0 if it has left. */
export interface LastBeat {
  readonly roll: string;
  readonly seen: number;
  readonly ends: number;
}

/** What an app says of itself and of the rolls that it has been on. */
export interface BeatOfMember {
  /** Left out once the app's entry on the remembered roll may have expired. */
  readonly memory?: RollMemory | undefined;
  /** The app has taken its leases back. `ends` is when its memory expires, on the server's clock. */
  readonly checkIn?: { roll: string; ends: number } | undefined;
  /** If the app is still known from an earlier beat, that beat's `goodFor`. Otherwise 0. */
  readonly knownFor: number;
}

/** What the script has found, where that is not what the app expected. It has changed nothing. */
export interface Sighting {
  readonly is: 'sighting';
  readonly now: number;
  readonly roll?: StoredRoll;
  /** Left out if the app has no entry, or a void one. */
  readonly entryEnds?: number;
  /** Since when the ledger has had every lease, in microseconds. */
  readonly ledger: string;
}

/** The fields of a roll's head that its first app decides. */
export interface NewRoll {
  /** The identity of the server that it was begun on. */
  readonly server: string;
  /** Its grace runs from this time. */
  readonly since: number;
  /** It has no grace, since nothing was lost. */
  readonly isWaived: boolean;
  /** Its grace is the shortest, as for a server that a test has just started. */
  readonly isBrief: boolean;
  /** Something shows that the server was used before this era. */
  readonly isLoss: boolean;
  /** The roll before it had apps, which have yet to come to this one. */
  readonly followsApps: boolean;
}

export interface StoredRoll extends NewRoll {
  readonly name: string;
  /** That of the roll that its apps remembered. */
  readonly former?: string;
  readonly began: number;
  /** The time of the latest beat. */
  readonly seen: number;
  readonly count: number;
  readonly ledger: string;
  readonly mayEvict: boolean;
  readonly isOpen?: boolean;
  readonly endedEarly?: boolean;
}

/** The app's answer to a sighting. It counts only if the server still has that roll and that ledger. */
export interface Ruling {
  readonly roll: string;
  readonly isOpen: boolean;
  readonly ledger: string;
  readonly newRoll: NewRoll | undefined;
  readonly newName: string;
}

/** With neither `last` nor `ruling`, it is sure to get a sighting. */
export interface Beat extends BeatOfMember {
  readonly last: LastBeat | undefined;
  readonly ruling: Ruling | undefined;
  readonly hasUsedEarlierEra: boolean;
  readonly mayBeBrief: boolean;
  readonly process: string;
  /** The app's `restartGrace`. Its entry expires after this long with no beat. */
  readonly grace: number;
  readonly overlap: number;
  readonly leaves: boolean;
  /** Only then are `mayEvict` and `mayTake` stored. */
  readonly hasReadInfo: boolean;
  /** `Topology.shape`. */
  readonly shape: string;
  readonly mayEvict: boolean;
  readonly mayTake: string;
  /** `Eviction.oldCount`, or "" unless the ledger may be evicted. */
  readonly evictions: string;
}

export interface BeatReply extends RollMemory {
  readonly is: 'reply';
  /** These two are on the server's clock. The era began no later than `since`. */
  readonly now: number;
  readonly since: number;
  readonly isLoss: boolean;
  readonly ledger: string;
  readonly reshardedAgo: number;
  /** What the server may evict, according to the last app that read `INFO`. */
  readonly mayTake: string;
  readonly graceLeft: number;
  /** What would be left of the grace if it could not end early. */
  readonly wholeGraceLeft: number;
  readonly earliestEndIn: number;
  /** The roll has every app that may hold a lease, so it may be remembered. */
  readonly isOpen: boolean;
  /** The version that first had this app's entry. */
  readonly joined: number;
  readonly hasCheckedIn: boolean;
  /** No grace can end early without this app. */
  readonly isKnown: boolean;
  /** Asks for another beat soon. A new app becomes known once this one has sent this version back. */
  readonly wantsEcho: boolean;
  /** For how long after the beat the app stays known, and may use its memory of the roll. */
  readonly goodFor: number;
}
