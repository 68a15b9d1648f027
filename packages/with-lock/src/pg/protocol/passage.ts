import type { Locks } from '../../lock/guard/locks-over.js';
import { BEGIN, COMMIT, type Findings, type Ready } from '../database/findings.js';
import type { Plan } from '../statements/plan.js';
import type { Reply, Sql } from '../wire/wire.js';
import { awaitEarlierCalls, readerOfStandby, uncheckedOf } from './entries.js';
import { READ_FROM_STANDBY, readUnclaimedReason, refuse } from './refusals.js';
import { readUnclaimed, Request, type Entry } from './request.js';
import { holderOf } from './stake.js';
import type { Transaction } from './transaction.js';

/** Statements of our own. */
export interface Steps {
  readonly sql: readonly Sql[];
  /** They take a round trip of their own, after which `nextSteps` is asked again. Otherwise the query follows them. */
  readonly goFirst?: boolean;
  /** Whether they must share a transaction with the app's query. */
  readonly isInside?: boolean;
  readonly request?: { readonly entries?: readonly Entry[]; answered(reply: Reply): void };
}

/** One query of the app beneath fenced locks, which waits to be sent. */
export interface Passage {
  readonly locks: Locks;
  readonly plan: Plan;
  readonly transaction: Transaction;
  /** No transaction is open on its connection. */
  readonly isOutside: boolean;
  readonly hasSnapshot: boolean;
  /** Its claims have gone first. */
  hasClaimed: boolean;
}

const NOTHING: Steps = { sql: [] };

/**
 * Gives what must be sent ahead of a query, or what to wait for before asking again. It throws if the query is
 * refused. Steps must be sent at once.
 *
 * A read needs a claim before it, so that no earlier holder can write after it. A write also needs a check in its
 * own transaction, and is not sent until its claim is known to count.
 */
export function nextSteps(passage: Passage, findings: Findings): Steps | Promise<void> {
  const { locks, plan, transaction, isOutside } = passage;
  if (locks.lost && plan.mayWrite) throw locks.lost.lostError();
  if (findings.is !== 'ready') return withoutTable(passage, findings);

  const { id } = findings.table;
  const lasting = isOutside && !plan.begins ? undefined : transaction;
  const earlierCall = plan.touchesData && awaitEarlierCalls(locks, lasting, id);
  if (earlierCall) return earlierCall;
  transaction.mayHaveWritten ||= plan.mayWrite;

  const unchecked = uncheckedOf(locks, transaction, id);
  const refusal = plan.mayWrite && refusalAfterOldRead(locks, unchecked);
  if (refusal) return readOnly(passage, refusal);

  // In a transaction even a read is checked, since its commit may depend on what was read.
  const needsCheck = plan.mayWrite || (plan.touchesData && lasting !== undefined);
  const entries = unchecked.filter(({ stake }) => stake.unclaimedRead === undefined);
  for (const entry of passage.hasClaimed ? [] : entries) {
    const { key, stake } = entry;
    const isDue = isOutside ? stake.state !== 'committed' : !stake.isFreshFor(transaction);
    // A holder that is known to have lost its key must not take the row from anybody.
    entry.isClaim = isDue && !key.lossReason && (needsCheck || !key.isOver);
    const clash = entry.isClaim && stake.clash(isOutside ? 'alone' : 'inside');
    if (clash) return clash;
  }
  const claims = entries.filter(({ isClaim }) => isClaim);
  if (!needsCheck) return alone(passage, findings, claims);
  if (claims.length > 0 && (plan.mayWrite || isOutside)) {
    passage.hasClaimed = true;
    return { ...(isOutside ? alone : inside)(passage, findings, claims), goFirst: true };
  }
  if (entries.some(isInDoubt)) return confirmAll(entries.filter(isInDoubt));
  if (!plan.outrunsCheck) return inside(passage, findings, entries);

  // Such a text is checked just before it starts, and in its first transaction if that admits it.
  const before = isOutside ? alone(passage, findings, entries) : NOTHING;
  const within = plan.admitsCheck || !isOutside ? inside(passage, findings, entries) : NOTHING;
  // A check does nothing in a read-only transaction, so it can't vouch for the next. This fails there.
  const proof = isOutside ? [] : ['SET TRANSACTION READ WRITE'];
  return { ...before, ...within, sql: [...before.sql, ...within.sql, ...proof] };
}

/** It has no claim yet in a read-only transaction, where nothing can be written anyway. */
function isInDoubt({ key, stake, isClaim }: Entry): boolean {
  return !isClaim && !stake.counts && (stake.written !== undefined || key.lossReason !== undefined);
}

async function confirmAll(entries: readonly Entry[]): Promise<void> {
  const verdicts = await Promise.all(entries.map(({ key, stake }) => stake.confirm(key)));
  const key = entries[verdicts.indexOf(false)]?.key;
  if (key) throw refuse(key, key.lossReason ?? 'its statement came after the lock had ended');
}

/** In a transaction of its own. */
function alone({ transaction }: Passage, findings: Ready, entries: Entry[]): Steps {
  if (entries.length === 0) return NOTHING;
  const request = new Request(entries, findings, 'alone', transaction, false);
  return { sql: [BEGIN, request.sql, COMMIT], request };
}

/** In the transaction of the app's query. */
function inside(passage: Passage, findings: Ready, entries: Entry[]): Steps {
  if (entries.length === 0) return NOTHING;
  const request = new Request(
    entries,
    findings,
    'inside',
    passage.transaction,
    passage.hasSnapshot,
  );
  return { sql: [...modesOf(passage.plan), request.sql], isInside: true, request };
}

/** After a check, the text may set its modes again, but could no longer change them. */
function modesOf({ modes }: Plan): Sql[] {
  return modes ? [`SET TRANSACTION ${modes}`] : [];
}

/** On a standby, or where the role may not use the table, a holder can still read. */
function withoutTable(passage: Passage, findings: Exclude<Findings, Ready>): Steps {
  const { locks, plan, transaction } = passage;
  const tableId = findings.is === 'refused' ? findings.tableId : '';
  for (const { key, stake } of plan.touchesData ? uncheckedOf(locks, transaction, tableId) : []) {
    if (findings.is === 'standby') holderOf(key).hasReadFromStandby = true;
    else readUnclaimed(stake, "as a role that could not use the fence's table");
  }
  if (!plan.mayWrite) return NOTHING;
  // A standby may be promoted at any moment.
  const error =
    findings.is === 'refused' ? findings.error : new Error('A standby takes no writes.');
  return readOnly(passage, () => error);
}

function refusalAfterOldRead(locks: Locks, entries: readonly Entry[]): Transaction['refusal'] {
  const reader = readerOfStandby(locks);
  if (reader) return (cause) => refuse(reader, READ_FROM_STANDBY, cause);
  for (const { key, stake } of entries) {
    const where = stake.unclaimedRead;
    if (where) return (cause) => refuse(key, readUnclaimedReason(where), cause);
  }
  return undefined;
}

/** Only the server knows whether a query that calls a function writes. So it runs, in a transaction that can't. */
function readOnly(passage: Passage, refusal: (cause?: Error) => Error): Steps {
  const { plan, transaction } = passage;
  if (plan.outrunsCheck) throw refusal();
  const setting = `'transaction_read_only'`;
  const answered = ({ results: [wasReadOnly] }: Reply): void => {
    if (wasReadOnly === 'off') transaction.refusal = refusal;
  };
  return {
    sql: [
      ...modesOf(plan),
      `SELECT current_setting(${setting}), set_config(${setting}, 'on', true)`,
    ],
    isInside: true,
    request: { answered },
  };
}
