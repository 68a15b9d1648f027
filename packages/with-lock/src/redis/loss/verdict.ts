import { DEFAULT_GRACE } from '../scripts/scripts.js';
import type { LastBeat, NewRoll, RollMemory, Sighting } from '../history/messages.js';

/** All that bears on whether a server has lost data. Times are milliseconds on its own clock. */
export interface Evidence {
  /** What the server has stored. */
  readonly found: Sighting;
  /** What `INFO` says. */
  readonly server: {
    /** Empty if it gives none. */
    readonly identity: string;
    /** Whether that changes at every restart and every promotion. */
    readonly showsEveryEra: boolean;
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
    /** The last beat that a server of this identity has answered. */
    readonly lastBeat: LastBeat | undefined;
    /** The `ledger` that it was last shown. */
    readonly ledger: string;
    readonly memory: RollMemory | undefined;
    /** When a lease was confirmed that has gone missing since, or that another server had. */
    readonly lostAfter: number;
    /** It has seen this very server grant locks, or has seen it with no slot. */
    readonly hasSeenNoLoss: boolean;
    readonly hasUsedEarlierEra: boolean;
    readonly isTest: boolean;
    readonly restartGrace: number;
  };
}

export type Verdict =
  /** Locks may be granted as the stored roll says. `newRoll` replaces one that is of no more use. */
  | { readonly is: 'nothing lost'; readonly newRoll?: NewRoll }
  /** This app remembers who used the server, so the grace ends once they have all checked in. */
  | { readonly is: 'check in'; readonly newRoll: NewRoll }
  /** It does not, so the whole grace runs from `newRoll.since`, unless other apps do. */
  | { readonly is: 'whole grace'; readonly newRoll: NewRoll };

/** Gives the latest time at which the loss can have happened, or false if the sign is not there. */
type Sign = (evidence: Evidence) => number | false;

/** The signs that leases may be missing. docs/guarantees.md lists the same, and model/loss.pml checks them. */
export const SIGNS = {
  /** A restart or a promotion. With no roll, nothing says that nobody has used the server, so this counts too. */
  'a new era': (evidence) =>
    !hasOwnRoll(evidence) && !evidence.app.hasSeenNoLoss && evidence.server.since,

  /** An old snapshot or a lagging replica, behind the same identity. Where `INFO` shows every era, a missing roll is only a flush. */
  'a beat is undone': (evidence) => {
    const { found, server } = evidence;
    const mayBeFlush = !found.roll && server.showsEveryEra;
    return isBeatUndone(evidence) && !mayBeFlush && found.now;
  },

  /** The lease was confirmed after the era is thought to have begun, so the loss is a later one. */
  'a lease is missing': (evidence) => {
    const { found, server, app } = evidence;
    const began = Math.max(eraBegan(evidence), ledgerReplacedAt(evidence) || -Infinity);
    return app.lostAfter > began + server.overlap && found.now;
  },

  'the ledger was evicted': ledgerReplacedAt,

  /** No app knew that the server evicts, so nobody has put the leases in the ledger. */
  'keys were evicted unnoted': (evidence) => {
    const { found, server } = evidence;
    const isNews = hasOwnRoll(evidence) && !found.roll?.mayEvict && server.mayEvict;
    return isNews && server.hasEvicted && found.now;
  },

  /** The grace has ended before this app came, which knows that it had to be longer. */
  'the grace was cut short': (evidence) => {
    const { found, server, app } = evidence;
    const { roll } = found;
    if (!roll || !isLateFor(evidence) || roll.isWaived || roll.endedEarly) return false;
    const wasWronglyBrief = roll.isBrief && !mayBeBrief(evidence);
    const needed = wasWronglyBrief
      ? Math.max(DEFAULT_GRACE, app.restartGrace)
      : app.memory?.longest;
    return needed !== undefined && roll.since + needed + server.overlap > found.now && roll.since;
  },
} satisfies Record<string, Sign>;

/** Decides whether the server may have lost data. When it is unsure, it says that it may. */
export function judge(evidence: Evidence): Verdict {
  const times = Object.values(SIGNS).flatMap((sign) => {
    const time = sign(evidence);
    return time === false ? [] : time;
  });
  if (times.length > 0) {
    const since = Math.max(eraBegan(evidence), ...times);
    const is = evidence.app.memory ? 'check in' : 'whole grace';
    return { is, newRoll: newRoll(evidence, since, false) };
  }
  if (hasOwnRoll(evidence) && !remembersOtherRoll(evidence)) return { is: 'nothing lost' };
  return { is: 'nothing lost', newRoll: newRoll(evidence, eraBegan(evidence), true) };
}

/** Only a test may take a server on which nothing shows an earlier use for a new one. */
export function mayBeBrief({
  app,
}: {
  app: Pick<Evidence['app'], 'isTest' | 'hasUsedEarlierEra'>;
}): boolean {
  return app.isTest && !app.hasUsedEarlierEra;
}

function newRoll(evidence: Evidence, since: number, isWaived: boolean): NewRoll {
  const { found, server } = evidence;
  const own = hasOwnRoll(evidence) ? found.roll : undefined;
  const isLoss = showsEarlierUse(evidence);
  return {
    server: server.identity,
    since,
    isWaived,
    isLoss,
    isBrief: !isLoss && !server.wasPromoted && mayBeBrief(evidence) && (own?.isBrief ?? true),
    followsApps: isBeatUndone(evidence) || (own !== undefined && own.count > 0),
  };
}

/** A new era shows none, and nor does a new ledger by itself: a server that nobody has used has both. */
function showsEarlierUse(evidence: Evidence): boolean {
  const { found, server, app } = evidence;
  if (found.roll && (found.roll.isLoss || !hasOwnRoll(evidence))) return true;
  const hadLedger = found.roll !== undefined || app.lastBeat !== undefined || server.hasEvicted;
  if (hadLedger && ledgerReplacedAt(evidence) !== false) return true;
  const proofs = ['a beat is undone', 'a lease is missing', 'keys were evicted unnoted'] as const;
  return proofs.some((sign) => SIGNS[sign](evidence) !== false);
}

function hasOwnRoll({ found, server }: Evidence): boolean {
  return found.roll?.server === server.identity;
}

function eraBegan(evidence: Evidence): number {
  return (hasOwnRoll(evidence) ? evidence.found.roll : undefined)?.since ?? evidence.server.since;
}

/** Whether the server lacks the last beat that it answered for this app. */
function isBeatUndone(evidence: Evidence): boolean {
  const { roll, entryEnds = 0, now } = evidence.found;
  const { lastBeat } = evidence.app;
  if (!lastBeat || !roll) return lastBeat !== undefined;
  if (!hasOwnRoll(evidence)) return false;
  if (roll.name !== lastBeat.roll) return roll.began < lastBeat.seen;
  return roll.seen < lastBeat.seen || (lastBeat.ends > now && entryEnds < lastBeat.ends);
}

/** The ledger has the time, in microseconds, at which it replaced one that may have been evicted. */
function ledgerReplacedAt({ found, app }: Evidence): number | false {
  const isNew = found.ledger !== '0' && found.ledger !== (found.roll?.ledger ?? app.ledger);
  return isNew && Math.floor(Number(found.ledger) / 1000);
}

/** Whether the roll has opened without this app. */
function isLateFor(evidence: Evidence): boolean {
  const { roll, entryEnds } = evidence.found;
  return hasOwnRoll(evidence) && roll?.isOpen === true && entryEnds === undefined;
}

/**
 * The apps on the roll that it remembers may still count on each other's memories, and this roll lacks
 * them. A new one has them all check in, and does not end a grace early until they have.
 */
function remembersOtherRoll(evidence: Evidence): boolean {
  const { roll } = evidence.found;
  const remembered = evidence.app.memory?.roll;
  return isLateFor(evidence) && ![undefined, roll?.name, roll?.former].includes(remembered);
}
