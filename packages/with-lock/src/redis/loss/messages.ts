// What beat.lua and witness.lua take and give, as JSON. Times and durations are milliseconds.

/** What an app has read on a roll that was open. */
export interface RollMemory {
  readonly roll: string;
  /** It rises whenever an app joins or goes. */
  readonly version: number;
  readonly count: number;
  /** The longest `restartGrace` among the apps. */
  readonly longest: number;
}

/** What an app says of itself and of the rolls that it has been on. */
export interface BeatOfMember {
  /** From the last beat that this server answered: the roll, the time, and the end of the app's entry. */
  readonly last?: { roll: string; seen: number; ends: number } | undefined;
  /** Left out once the app's entry on the remembered roll may have expired. */
  readonly memory?: RollMemory | undefined;
  /** The app has taken its leases back. `ends` is when its memory expires, on the server's clock. */
  readonly checkIn?: { roll: string; ends: number } | undefined;
  /** If the app is still known from an earlier beat, that beat's `goodFor`. Otherwise 0. */
  readonly knownFor: number;
}

/** What an app says of the server. */
export interface BeatOfEra {
  /** The server's identity, or "" if `INFO` gives none. */
  readonly server: string;
  /** The identity may stay the same through a loss. */
  readonly isUnsure: boolean;
  readonly isLocal: boolean;
  /** The era is at least `age` old. If the server has no roll, `ageIfUnused` counts instead. */
  readonly age: number;
  readonly ageIfUnused: number;
  /** The app knows that the server was used before this era. */
  readonly seesLoss: boolean;
  /** The server itself shows an earlier use: it has another era's witness, or has been flushed. */
  readonly findsTrace: boolean;
  /** The app knows that this era needs no grace, or no more of it. */
  readonly wasOpen: boolean;
  /** A lease that was confirmed this long ago may have been lost since. */
  readonly lostAgo?: number | undefined;
  /** Processes of 0.2 may hold leases: how long they trust one, and how long they say to wait. */
  readonly older?: { grace: number; graceLeft: number } | undefined;
}

export interface Beat extends BeatOfMember, BeatOfEra {
  readonly process: string;
  /** The app's `restartGrace`. Its entry expires after this long with no beat. */
  readonly grace: number;
  readonly overlap: number;
  readonly leaves: boolean;
  /** Only an app that has just read `INFO` may replace the roll, and gives it `newName`. */
  readonly hasReadInfo: boolean;
  readonly newName: string;
  /** `Topology.shape`. */
  readonly shape: string;
  readonly mayEvict: boolean;
  readonly mayTake: string;
  readonly hasEvicted: boolean;
  /** `Eviction.oldCount`, or "" unless the ledger may be evicted. */
  readonly evictions: string;
  /** The `ledger` of the last reply. */
  readonly ledger: string;
}

export interface BeatReply extends RollMemory {
  /** These two are on the server's clock. The era began no later than `since`. */
  readonly now: number;
  readonly since: number;
  /** Something shows that the server was used before this era. */
  readonly isLoss: boolean;
  /** Since when the ledger has had every lease, in microseconds. */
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

export interface WitnessQuestion {
  readonly server: string;
  /** Left out until a beat has been answered in this era. The script then only reads. */
  readonly era?: { name: string; age: number; graceLeft: number; hasOlder: boolean } | undefined;
}

export interface WitnessReply {
  /** The witness is of this era. */
  readonly isCurrent: boolean;
  /** A process of 0.2 has written it. */
  readonly isByOlder: boolean;
  readonly age: number;
  readonly graceLeft: number;
}
