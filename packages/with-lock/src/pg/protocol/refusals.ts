import { LockLostError } from '../../common/errors.js';
import { quote } from '../../common/text.js';
import type { HeldKey } from '../../lock/holder/held-key.js';
import type { FenceTable } from '../database/fence-table.js';
import { CODES } from '../database/functions.js';
import type { PgError } from '../wire/pg-shapes.js';
import { waitLimitOf, type KeyRow } from './key-rows.js';

const SERIALIZATION_FAILURE = '40001';

/** A function, a table, a schema, a right or a prepared statement has gone, or the server has become a standby. */
const FENCE_CHANGED = new Set([
  '42883',
  '42P01',
  '3F000',
  '42501',
  '26000',
  '0A000',
  CODES.displaced,
]);

const REFUSED = 'PostgreSQL refused its statement, because';
const OVERTAKEN = `${REFUSED} a later holder has begun`;

export const READ_FROM_STANDBY =
  'the fence refused its write, because it has read from a standby, which may lack what the last holder wrote. ' +
  'Read from the primary beneath the lock, or give the lock { fenced: false } if it guards no data there';

export function readUnclaimedReason(where: string): string {
  return (
    `the fence refused its write, because it has read ${where}, where the last holder could not be shut out. ` +
    'Make its first statement on the connection that writes'
  );
}

/** Makes the lock count as lost, and gives the error for the query. */
export function refuse(key: HeldKey, reason: string, cause?: Error): LockLostError {
  key.lose(reason);
  const detail = `The lock on ${quote(key.key)} is lost: ${reason}.`;
  return new LockLostError({ keys: [key.key], detail, cause });
}

/**
 * Gives the error for a query whose claim or check has failed, or nothing if it is to be tried
 * again.
 *
 * @param mayRetry False in a transaction of the app, which that failure has aborted.
 */
export async function errorAfterFailure(
  cause: PgError,
  rows: readonly KeyRow[],
  table: FenceTable,
  mayRetry: boolean,
  mayWrite: boolean,
): Promise<Error | undefined> {
  if (FENCE_CHANGED.has(cause.code ?? '')) {
    table.outdate();
    const message = `The fence has changed in this database, so try again: ${cause.message}`;
    return mayRetry ? undefined : new Error(message, { cause });
  }
  if (cause.code === SERIALIZATION_FAILURE) {
    const areHeld = await Promise.all(rows.map(({ key }) => key.isStillHeld()));
    const stale = rows[areHeld.indexOf(false)];
    return stale ? refuse(stale.key, OVERTAKEN, cause) : cause;
  }
  const [rowId, ...facts] = cause.detail?.split(' ') ?? [];
  const row = rows.find(({ claim }) => claim.holder.rowId === rowId?.replaceAll('-', ''));
  if (!row) return cause;
  const { key, claim } = row;
  switch (cause.code) {
    case CODES.unclaimed:
      if (!mayRetry || key.lossReason !== undefined) return refuse(key, OVERTAKEN, cause);
      for (const { claim: each } of rows) if (each.state === 'committed') each.state = 'gone';
      return undefined;
    case CODES.overtaken: {
      // The row has a higher fence. If it was claimed before our work began and the store still
      // names us, it is an earlier holder's, and the next try replaces it.
      const [token, age] = facts;
      const isEarlier =
        performance.now() - Number(age) < key.owner.since && claim.earlierHolder !== token;
      if (mayRetry && isEarlier && (await key.isStillHeld())) {
        claim.earlierHolder = token;
        return undefined;
      }
      const refusal = refuse(key, OVERTAKEN, cause);
      // The lock is lost, but a read is let through. It does no harm, and an ORM may be making it
      // for all callers, as it opens a connection.
      return mayRetry && !mayWrite ? undefined : refusal;
    }
    case CODES.blocked:
      return refuse(key, blockedBy(facts, waitLimitOf(key)), cause);
    case CODES.oldSnapshot: {
      const reason =
        `${REFUSED} the transaction's snapshot is older than the lock, or a later holder has begun. ` +
        'Above READ COMMITTED, take every lock before the first statement';
      return refuse(key, reason, cause);
    }
    default:
      return cause;
  }
}

function blockedBy(pids: readonly string[], wait: number): string {
  const whose = pids.length > 1 ? 'one of the backends' : 'the backend';
  const where = pids.length > 0 ? `, on ${whose} with pid ${pids.join(', ')}` : '';
  return `a transaction of an earlier holder is still open in PostgreSQL after ${wait} ms${where}`;
}
