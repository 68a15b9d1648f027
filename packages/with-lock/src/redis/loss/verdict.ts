import type { LastHeartbeat, NewList, ListMemory, Mismatch } from '../history/messages.js';
import { DEFAULT_GRACE } from '../scripts/scripts.js';

/** All that bears on whether a server has lost data. Times are milliseconds on its own clock. */
export interface Evidence {
  /** What the server has stored. */
  readonly found: Mismatch;
  /** What `INFO` says. */
  readonly server: {
    /** Empty if it gives none. */
    readonly identity: string;
    /** Whether that changes at every restart and every promotion. */
    readonly showsEveryEpoch: boolean;
    /** It is known to have been a replica, so it is not new. */
    readonly wasPromoted: boolean;
    /** It has been the primary, with the data that it has, since this time or earlier. */
    readonly since: number;
    readonly mayEvict: boolean;
    readonly hasEvicted: boolean;
    /** How long a primary that it has replaced may go on granting. */
    readonly overlap: number;
  };
  /** What the app knows from before. */
  readonly app: {
    /** The last heartbeat that a server of this identity has answered. */
    readonly lastHeartbeat: LastHeartbeat | undefined;
    /** The `backupSince` of its last reply. */
    readonly backupSince: string;
    readonly memory: ListMemory | undefined;
    /** `History.lostAfter`: when a lease was confirmed that this server may lack. */
    readonly lostAfter: number;
    /** It has seen this very server grant locks, or has seen it with no slot. */
    readonly hasSeenNoLoss: boolean;
    readonly hasUsedEarlierEpoch: boolean;
    readonly isTest: boolean;
    readonly restartGrace: number;
  };
}

/** Gives the latest time at which the loss can have happened, or false if the sign is not there. */
type Sign = (evidence: Evidence) => number | false;

/**
 * The signs that leases may be missing. docs/guarantees.md lists the same, and model/loss.pml
 * checks them.
 */
export const SIGNS = {
  /**
   * A restart or a promotion. A server with no list counts too, since nothing shows that it is
   * unused.
   */
  'a new epoch': (evidence) =>
    !hasOwnList(evidence) && !evidence.app.hasSeenNoLoss && evidence.server.since,

  /**
   * The server has its old identity, but the data of an old snapshot or a lagging replica. If
   * `INFO` would have shown a restart, a missing list means only that somebody flushed it.
   */
  'a heartbeat is undone': (evidence) => {
    const { found, server } = evidence;
    const mayBeFlush = !found.list && server.showsEveryEpoch;
    return isHeartbeatUndone(evidence) && !mayBeFlush && found.now;
  },

  /** The lease was confirmed after the last grace began, so that grace was for an earlier loss. */
  'a lease is missing': (evidence) => {
    const { found, server, app } = evidence;
    const began = Math.max(epochBegan(evidence), backupReplacedAt(evidence) || -Infinity);
    return app.lostAfter > began + server.overlap && found.now;
  },

  'the lease backup was evicted': backupReplacedAt,

  /** No app knew that the server evicts, so nobody has put the leases in the backup. */
  'eviction came before the backup': (evidence) => {
    const { found, server } = evidence;
    const isNews = hasOwnList(evidence) && !found.list?.mayEvict && server.mayEvict;
    return isNews && server.hasEvicted && found.now;
  },

  /** The grace ended before this app came back, and this app knows that it had to be longer. */
  'the grace was cut short': (evidence) => {
    const { found, server, app } = evidence;
    const { list } = found;
    if (!list || !isLateFor(evidence) || list.hasNoGrace || list.endedEarly) return false;
    const wasWronglyShort = list.hasTestGrace && !allowsTestGrace(app);
    const needed = wasWronglyShort
      ? Math.max(DEFAULT_GRACE, app.restartGrace)
      : app.memory?.longestGrace;
    return needed !== undefined && list.since + needed + server.overlap > found.now && list.since;
  },
} satisfies Record<string, Sign>;

/**
 * Decides whether the server may have lost data. When it is unsure, it says that it may.
 *
 * The verdict is the member list to begin, or nothing if the stored one stays. After a loss, the
 * new list has a grace. With no loss, a list that is of no more use is replaced by one with none.
 */
export function judge(evidence: Evidence): NewList | undefined {
  const times = Object.values(SIGNS).flatMap((sign) => {
    const time = sign(evidence);
    return time === false ? [] : time;
  });
  if (times.length > 0) return newList(evidence, Math.max(epochBegan(evidence), ...times), false);
  if (hasOwnList(evidence) && !remembersOtherList(evidence)) return undefined;
  return newList(evidence, epochBegan(evidence), true);
}

/** Only in a test does a server that shows no earlier use count as new, and get the shortest grace. */
export function allowsTestGrace(app: { isTest: boolean; hasUsedEarlierEpoch: boolean }): boolean {
  return app.isTest && !app.hasUsedEarlierEpoch;
}

/** Apps that come later may correct `showsEarlierUse` and `hasTestGrace`, in list-grace.lua. */
function newList(evidence: Evidence, since: number, hasNoGrace: boolean): NewList {
  const { found, server, app } = evidence;
  const own = hasOwnList(evidence) ? found.list : undefined;
  const showsEarlierUse = wasUsedBefore(evidence);
  return {
    server: server.identity,
    since,
    hasNoGrace,
    showsEarlierUse,
    hasTestGrace:
      !showsEarlierUse &&
      !server.wasPromoted &&
      allowsTestGrace(app) &&
      (own?.hasTestGrace ?? true),
    awaitsFormerApps: isHeartbeatUndone(evidence) || (own !== undefined && own.count > 0),
  };
}

/** A new epoch or a new backup alone shows no earlier use, since an unused server has both. */
function wasUsedBefore(evidence: Evidence): boolean {
  const { found, server, app } = evidence;
  if (found.list && (found.list.showsEarlierUse || !hasOwnList(evidence))) return true;
  const hadBackup =
    found.list !== undefined || app.lastHeartbeat !== undefined || server.hasEvicted;
  if (hadBackup && backupReplacedAt(evidence) !== false) return true;
  const signs = [
    'a heartbeat is undone',
    'a lease is missing',
    'eviction came before the backup',
  ] as const;
  return signs.some((sign) => SIGNS[sign](evidence) !== false);
}

function hasOwnList({ found, server }: Evidence): boolean {
  return found.list?.server === server.identity;
}

function epochBegan(evidence: Evidence): number {
  return (hasOwnList(evidence) ? evidence.found.list : undefined)?.since ?? evidence.server.since;
}

/** Whether the server lacks the last heartbeat that it answered for this app. */
function isHeartbeatUndone(evidence: Evidence): boolean {
  const { list, entryEnds = 0, now } = evidence.found;
  const { lastHeartbeat } = evidence.app;
  if (!lastHeartbeat || !list) return lastHeartbeat !== undefined;
  if (!hasOwnList(evidence)) return false;
  if (list.name !== lastHeartbeat.listName) return list.began < lastHeartbeat.seen;
  return (
    list.seen < lastHeartbeat.seen || (lastHeartbeat.ends > now && entryEnds < lastHeartbeat.ends)
  );
}

/** When the backup replaced one that may have been evicted, if that is news. It stores microseconds. */
function backupReplacedAt({ found, app }: Evidence): number | false {
  const isNew =
    found.backupSince !== '0' && found.backupSince !== (found.list?.backupSince ?? app.backupSince);
  return isNew && Math.floor(Number(found.backupSince) / 1000);
}

/** Whether the list has become complete without this app. */
function isLateFor(evidence: Evidence): boolean {
  const { list, entryEnds } = evidence.found;
  return hasOwnList(evidence) && list?.isComplete === true && entryEnds === undefined;
}

/**
 * Whether the app remembers a list that the stored one did not wait for. Other apps of the
 * remembered list may hold leases, and yet be missing from the stored one, so a later grace could
 * end without them. A new list waits for them to check in.
 */
function remembersOtherList(evidence: Evidence): boolean {
  const { list } = evidence.found;
  const remembered = evidence.app.memory?.listName;
  return isLateFor(evidence) && ![undefined, list?.name, list?.former].includes(remembered);
}
