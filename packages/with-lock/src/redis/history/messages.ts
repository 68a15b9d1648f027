// What heartbeat.lua takes and gives, as JSON. Times and durations are milliseconds.
//
// Each primary keeps a member list of the apps that use it. When it loses data, a new list begins
// with a grace. That may end early once all apps of the old list have checked in, which each does
// after it has taken its leases back. The old list is not trusted for who they are: the apps
// remember it.

/** What an app remembers of a complete member list. */
export interface ListMemory {
  readonly listName: string;
  /** It rises whenever an app joins or goes. */
  readonly version: number;
  readonly count: number;
  /** The longest `restartGrace` among the apps. */
  readonly longestGrace: number;
}

/** What the server stored at the app's last heartbeat. Its times are on the server's clock. */
export interface LastHeartbeat {
  readonly listName: string;
  readonly seen: number;
  /** When the app's entry expires, or 0 if the app has left. */
  readonly ends: number;
}

/** The part of a heartbeat that comes from `Membership`. */
export interface MemberReport {
  /** Left out once the app's entry on the remembered list may have expired. */
  readonly memory?: ListMemory | undefined;
  /** The app has taken its leases back. Its memory expires at `ends`, on the server's clock. */
  readonly checkIn?: { listName: string; ends: number } | undefined;
  /** If the app is still acknowledged from an earlier reply, that reply's `goodFor`. Otherwise 0. */
  readonly acknowledgedFor: number;
}

/** With neither `last` nor `resolution`, it is sure to get a mismatch. */
export interface Heartbeat extends MemberReport {
  readonly last: LastHeartbeat | undefined;
  readonly resolution: Resolution | undefined;
  readonly hasUsedEarlierEpoch: boolean;
  readonly allowsTestGrace: boolean;
  readonly process: string;
  /** The app's `restartGrace`. Its entry expires after this long with no heartbeat. */
  readonly grace: number;
  /** `Topology.overlap`. */
  readonly overlap: number;
  readonly leaves: boolean;
  /** Only then are `mayEvict` and `mayTake` stored. */
  readonly hasReadInfo: boolean;
  /** `Topology.shape`. */
  readonly shape: string;
  readonly mayEvict: boolean;
  readonly mayTake: string;
  /** `Eviction.stableCount`, or "" unless the lease backup may be evicted. */
  readonly evictions: string;
}

export interface HeartbeatReply extends ListMemory {
  readonly is: 'reply';
  /** These two are on the server's clock. The epoch began no later than `since`. */
  readonly now: number;
  readonly since: number;
  readonly showsEarlierUse: boolean;
  readonly backupSince: string;
  readonly reshardedAgo: number;
  /** What the server may evict, according to the last app that read `INFO`. */
  readonly mayTake: string;
  readonly graceLeft: number;
  /** What would be left of the grace if it could not end early. */
  readonly wholeGraceLeft: number;
  readonly earliestEndIn: number;
  /** The list has every app that may hold a lease, so it may be remembered. */
  readonly isComplete: boolean;
  /** The version that first had this app's entry. */
  readonly joined: number;
  readonly hasCheckedIn: boolean;
  /** Other apps remember this one, so no grace can end early without it. */
  readonly isAcknowledged: boolean;
  /** Asks for another heartbeat soon. By sending this version back, it acknowledges any new app. */
  readonly shouldAcknowledge: boolean;
  /** For how long after the heartbeat the app stays acknowledged, and may use its memory. */
  readonly goodFor: number;
}

/** The script's answer if the server is not as the app expected. It has left the list as it was. */
export interface Mismatch {
  readonly is: 'mismatch';
  readonly now: number;
  readonly list?: StoredList;
  /** Left out if the app has no entry, or an expired one. */
  readonly entryEnds?: number;
  /** Since when the lease backup has had every lease, in microseconds. */
  readonly backupSince: string;
}

/** What the app does about a mismatch. It counts only if the first three fields still hold. */
export interface Resolution {
  readonly listName: string;
  readonly isComplete: boolean;
  readonly backupSince: string;
  /** Nothing if the stored list stays. */
  readonly newList: NewList | undefined;
  readonly newName: string;
}

/** The fields of a list's head that its first app decides. They are stored: see list-head.lua. */
export interface NewList {
  /** The identity of the server that it was begun on. */
  readonly server: string;
  /** Its grace runs from this time. */
  readonly since: number;
  /** Nothing was lost. */
  readonly hasNoGrace: boolean;
  /** Its grace is the shortest, as for a server that a test has just started. */
  readonly hasTestGrace: boolean;
  /** Something shows that the server was used before this epoch, so it is not simply new. */
  readonly showsEarlierUse: boolean;
  /** The list before it had apps, which have yet to come to this one. */
  readonly awaitsFormerApps: boolean;
}

/** The fields of a list's head that `judge` reads. list-head.lua describes those that are added here. */
export interface StoredList extends NewList {
  readonly name: string;
  readonly former?: string;
  readonly began: number;
  readonly seen: number;
  readonly count: number;
  readonly backupSince: string;
  readonly mayEvict: boolean;
  readonly isComplete?: boolean;
  readonly endedEarly?: boolean;
}
