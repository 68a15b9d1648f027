import type { LockErrorFacts } from '../../common/errors.js';
import {
  LockBusyError,
  LockCancelledError,
  LockLostError,
  LockTicketError,
  LockUnavailableError,
} from '../../common/errors.js';
import { quote, quoteKeys } from '../../common/text.js';
import type { Holder } from '../holder/holder.js';
import type { KeyCall, Refusal } from '../key/key-lock.js';
import type { LockEventType } from '../support/events.js';
import type { CallSpec } from './spec.js';

// The errors of a call whose work did not run.

const DEFAULT_RETRY_AFTER = 1000;
const DEEPEST_NESTING = 10_000;

/** @param hint Says so if the call's own caller has the refused key. */
export function refused(
  spec: CallSpec,
  call: KeyCall,
  { key, obstacle }: Refusal,
  hint: string | undefined,
): Error {
  const busy = (why: string, freeAt?: number): Error => {
    const retryAfter =
      freeAt === undefined
        ? call.minHold || DEFAULT_RETRY_AFTER
        : Math.max(Math.floor(freeAt - performance.now()), 1);
    return new LockBusyError({ ...facts(spec, why), retryAfter });
  };
  switch (obstacle.kind) {
    case 'busy': {
      if (obstacle.why) return busy(obstacle.why);
      const why = `${quote(key)} was held by someone else for the whole wait of ${call.wait} ms.`;
      return busy(hint ? `${why} ${hint}` : why, obstacle.freeAt);
    }
    case 'too many waiters':
      return busy(`${quote(key)} has maxWaiters waiters in this process already.`);
    case 'bad ticket':
      return new LockTicketError(facts(spec, 'its ticket was used, or has expired.'));
    case 'asks too much':
      return new TypeError(
        `${spec.site.caller} did not run: it asks for more of ${quote(key)} than its own caller or scope holds, ` +
          'and would wait for that for ever. Take the stronger lock first.',
      );
    case 'old snapshot':
      return oldSnapshot(spec, key, hint);
    case 'failed':
      return unavailable(spec, obstacle.cause);
    case 'lost':
      return new LockLostError(
        facts(spec, `its enclosing call lost ${quote(key)}, because ${obstacle.reason}.`),
      );
  }
}

export function unavailable(spec: CallSpec, cause: Error): Error {
  return new LockUnavailableError({ ...facts(spec, cause.message), cause });
}

export function cancelled(spec: CallSpec, why: string, cause?: unknown): Error {
  return new LockCancelledError({ ...facts(spec, why), cause });
}

export function eventOf(refusal: Error): LockEventType | undefined {
  if (refusal instanceof LockUnavailableError) return 'unavailable';
  if (refusal instanceof LockCancelledError) return 'cancelled';
  return refusal instanceof LockBusyError || refusal instanceof LockTicketError
    ? 'busy'
    : undefined;
}

/** What the caller has asked to get in place of this error, if anything. */
export function handlerFor(
  refusal: Error,
  { onBusy, onUnavailable }: CallSpec,
): (() => unknown) | undefined {
  if (refusal instanceof LockBusyError) return onBusy && (() => onBusy(refusal));
  if (refusal instanceof LockUnavailableError)
    return onUnavailable && (() => onUnavailable(refusal));
  return undefined;
}

/** Nested calls use no stack, so nothing else would stop a recursion that never ends. */
export function tooDeep({ site }: CallSpec, enclosing: Holder | undefined): Error | undefined {
  if (!enclosing?.isAsDeepAs(DEEPEST_NESTING)) return undefined;
  return new RangeError(
    `${site.caller} did not run: it is beneath ${DEEPEST_NESTING} running locks. Look for a recursion that does not end.`,
  );
}

/** It is no `LockError`, since trying again does not help. Nest logs it, and shows its text to no client. */
function oldSnapshot({ site }: CallSpec, key: string, hint: string | undefined): Error {
  return new Error(
    `${site.caller} did not run: its transaction made a statement before it had the lock on ${quote(key)}. ` +
      'Under REPEATABLE READ, the default of MySQL and MariaDB, the work would read the data as it was then, ' +
      "and overwrite what the key's last holder wrote. Do one of these:\n" +
      "- Take all of the transaction's locks first, as one list. Make `await locks.withLock([a, b], () => {})` its first line: " +
      'it keeps the keys until its commit, and its later calls enter them.\n' +
      '- Run the transaction with the isolation level READ COMMITTED, or make that the default of the server.\n' +
      '- If the lock guards no data in a database, give it the option { fenced: false }.' +
      (hint ? `\n${hint}` : ''),
  );
}

function facts({ keys, site }: CallSpec, why: string): LockErrorFacts {
  return { keys, detail: `${site.caller} did not get ${quoteKeys(keys)}: ${why}` };
}
