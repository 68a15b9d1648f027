import { Inject, Injectable } from '@nestjs/common';
import type { Observable } from 'rxjs';
import type { LockBusyError, LockKeyError } from '../errors.js';
import { LockUnavailableError } from '../errors.js';
import { ignore } from '../ignore.js';
import { toKey, toKeyList } from '../keys/key-list.js';
import { VoidTicketError } from '../lock/call/refusals.js';
import type { CallRequest, Work } from '../lock/call/request.js';
import type { LockEngine } from '../lock/engine.js';
import type { LockEvent } from '../lock/events.js';
import { openHandle } from '../lock/handle.js';
import type { HeldLock, Leadership, LockHandle } from '../lock/held-lock.js';
import { forceReleaseLock, inspectLock, listLocks } from '../lock/operator.js';
import type { CallSite } from '../lock/runtime.js';
import type { LockInfo } from '../lock/store.js';
import { rejectInTurn } from '../lock/support/agenda.js';
import { readTicket } from '../lock/ticket.js';
import { describeValue } from '../text.js';
import { EngineLink } from './decorator/engine-link.js';
import { eventStream } from './event-stream.js';
import { isStream } from './handlers/is-stream.js';
import type { Normalised } from './option-rules.js';
import {
  ACQUIRE_RULES,
  LEADER_RULES,
  readOptions,
  readTime,
  RESUME_RULES,
  WITH_LOCK_RULES,
} from './option-rules.js';
import type { AcquireOptions, LeaderOptions, LockOptions, ResumeOptions } from './options.js';
import { LOCK_ENGINE } from './tokens.js';

type Keys = string | readonly string[];
type BusyOption<Result> = 'skip' | ((error: LockBusyError) => Result | PromiseLike<Result>);
/** What `onBusy` adds to a call's result. */
type BusyResult<Busy> = Busy extends 'skip'
  ? undefined
  : Busy extends (error: LockBusyError) => infer Result
    ? Awaited<Result>
    : never;

/** Locks for code that is not a whole method, and the operator's view of all locks. */
@Injectable()
export class RedisLockService {
  /** What happens to this app's calls. A listener that throws is logged, and harms no lock. */
  readonly events: Observable<LockEvent>;
  private readonly engine: LockEngine;
  private readonly link: EngineLink;

  constructor(@Inject(LOCK_ENGINE) engine: unknown) {
    this.engine = engine as LockEngine;
    this.link = new EngineLink().connect(this.engine);
    this.events = eventStream(this.engine.runtime.reporter);
  }

  /** Runs the work under the lock, and gives its result after the release. */
  withLock<T, Busy extends BusyOption<unknown> | undefined = (error: LockBusyError) => never>(
    keys: Keys,
    work: (lock: HeldLock) => T | PromiseLike<T>,
    options?: LockOptions & { onBusy?: Busy },
  ): Promise<T | BusyResult<Busy>> {
    const result = checked(() => {
      const terms = options === undefined ? undefined : readOptions(options, WITH_LOCK_RULES);
      const onBusy: BusyOption<unknown> | undefined = terms?.onBusy;
      assertFunction('withLock', work);
      return this.run('withLock', keys, work, terms, onBusy === 'skip' ? ignore : onBusy);
    });
    return result as Promise<T | BusyResult<Busy>>;
  }

  /** Gives a handle that holds the lock until it is released. It suits `await using`. */
  acquire(keys: Keys, options: AcquireOptions = {}): Promise<LockHandle> {
    return checked(() => {
      const terms = readOptions(options, ACQUIRE_RULES);
      return openHandle<never>(
        (work) => this.run('acquire', keys, work, terms, undefined),
        readDetachTime,
      );
    });
  }

  /** Like `acquire`, but `wait` is 0 unless given, and a busy key gives `null`. */
  tryAcquire(keys: Keys, options: AcquireOptions = {}): Promise<LockHandle | null> {
    return checked(() => {
      const terms = readOptions(options, ACQUIRE_RULES);
      const once = { ...terms, wait: terms.wait ?? 0 };
      return openHandle<null>(
        (work) => this.run('tryAcquire', keys, work, once, () => null),
        readDetachTime,
      );
    });
  }

  /** Swaps the ticket of a detached lock for a new handle. Gives `null` if it was used or has expired. */
  resume(ticket: string, options: ResumeOptions = {}): Promise<LockHandle | null> {
    return checked(() => {
      const site = siteOf('resume', readOptions(options, RESUME_RULES));
      const request = { ...readTicket(ticket), site, onBusy: nullIfVoid, signal: undefined };
      return openHandle<null>((work) => this.engine.run({ ...request, work }), readDetachTime);
    });
  }

  /** Keeps the locks that are taken beneath the work until it settles, as a transaction needs. */
  scope<T>(work: () => T | PromiseLike<T>): Promise<T> {
    return checked(() => {
      assertFunction('scope', work);
      return this.engine.scope(async () => {
        const result = await work();
        const refusal = refuseObservable(result);
        if (refusal) throw refusal;
        return result;
      });
    });
  }

  /** Runs the work in one process at a time, and again whenever it ends, until it is stopped. */
  lead(key: string, work: (lock: HeldLock) => unknown, options: LeaderOptions = {}): Leadership {
    assertFunction('lead', work);
    return this.engine.lead([toKey(key)], siteOf('lead', readOptions(options, LEADER_RULES)), work);
  }

  /** Makes `@WithLock` work on an object that Nest did not construct. */
  bind<T extends object>(instance: T): T {
    return this.link.bind(instance);
  }

  /** Who holds the key, in any process, or `null` if it is free. */
  async inspect(key: string): Promise<LockInfo | null> {
    return inspectLock(this.engine.runtime.store, toKey(key)).catch(unavailable([key]));
  }

  /** The held locks whose keys match a glob. It scans, so it is not a snapshot. */
  async *list(pattern = '*'): AsyncIterable<LockInfo> {
    const { store } = this.engine.runtime;
    await store.opened;
    try {
      yield* listLocks(store, pattern);
    } catch (error) {
      unavailable([])(error as Error);
    }
  }

  /** Takes the key from all of its holders, whose work may go on. Gives whether the key was held. */
  async forceRelease(key: string): Promise<boolean> {
    return forceReleaseLock(this.engine.runtime.store, toKey(key)).catch(unavailable([key]));
  }

  private run(
    method: string,
    keys: Keys,
    work: Work,
    options: Normalised<LockOptions> | undefined,
    onBusy: CallRequest['onBusy'],
  ): Promise<unknown> {
    const site = siteOf(method, options);
    let keyList: string[];
    try {
      keyList = toKeyList(keys);
    } catch (error) {
      return this.engine.refuseKey(error as LockKeyError, site);
    }
    return this.engine.run({ keys: keyList, site, work, onBusy, signal: options?.signal });
  }
}

function siteOf(method: string, options: Normalised<LockOptions> | undefined): CallSite {
  const name = options?.name;
  const caller = name ? `${method} (${name})` : method;
  return { ...options, name: name ?? 'unnamed', caller, refuseResult: refuseObservable };
}

/** An Observable starts its work when it is subscribed to, which would be after the release. */
function refuseObservable(result: unknown): Error | undefined {
  if (!isStream(result)) return undefined;
  return new TypeError(
    'The work gave an Observable, which would run after the lock is released. ' +
      'Put @WithLock on a method that returns it, or await it in the work with lastValueFrom().',
  );
}

function nullIfVoid(error: LockBusyError): null {
  if (error instanceof VoidTicketError) return null;
  throw error;
}

function readDetachTime(time: unknown): number {
  return readTime('time of detach', time, 1);
}

/** Turns a wrong argument into a rejection. An async function would cost each call two promises. */
function checked<T>(call: () => Promise<T>): Promise<T> {
  try {
    return call();
  } catch (error) {
    return rejectInTurn(error);
  }
}

function assertFunction(method: string, work: unknown): void {
  if (typeof work === 'function') return;
  throw new TypeError(`The work of ${method} must be a function, but is ${describeValue(work)}.`);
}

function unavailable(keys: readonly string[]): (cause: Error) => never {
  return (cause) => {
    throw new LockUnavailableError({ keys, detail: cause.message, cause });
  };
}
