import { Inject, Injectable } from '@nestjs/common';
import type { Observable } from 'rxjs';
import type { LockBusyError, LockKeyError } from '../common/errors.js';
import { LockTicketError, LockUnavailableError } from '../common/errors.js';
import { ignore } from '../common/ignore.js';
import { describeValue } from '../common/text.js';
import { toKey, toKeyList } from '../keys/key-list.js';
import type { Work } from '../lock/call/spec.js';
import type { LockEngine } from '../lock/engine.js';
import { openHandle } from '../lock/handle.js';
import type { HeldLock, Leadership, LockHandle } from '../lock/holder/held-lock.js';
import { forceReleaseLock, inspectLock, listLocks } from '../lock/operator.js';
import type { LockInfo } from '../lock/store/admin.js';
import { readTicket, readTicketFor } from '../lock/store/ticket.js';
import type { LockEvent } from '../lock/support/events.js';
import type { CallSite } from '../lock/support/runtime.js';
import { rejectLater } from '../lock/support/task-loop.js';
import { LOCK_ENGINE } from './common/tokens.js';
import { EngineLink } from './decorator/engine-link.js';
import { eventStream } from './event-stream.js';
import { refuseObservable } from './handlers/is-stream.js';
import type { Normalised } from './options/option-rules.js';
import {
  ACQUIRE_RULES,
  LEADER_RULES,
  readOptions,
  TICKET_RULES,
  WITH_LOCK_RULES,
} from './options/option-rules.js';
import { readTime } from './options/option-values.js';
import type {
  AcquireOptions,
  LeaderOptions,
  LockOptions,
  ResumeOptions,
  TicketOptions,
} from './options/options.js';
import { Databases } from './transactions/databases.js';

type Keys = string | readonly string[];
type Handler<Refusal> = 'skip' | ((error: Refusal) => unknown);
type CallOptions = Normalised<LockOptions> & {
  onBusy?: Handler<LockBusyError>;
  onUnavailable?: Handler<LockUnavailableError>;
};
/** What `onBusy` or `onUnavailable` adds to a call's result. */
type ResultOf<Given> = Given extends 'skip'
  ? undefined
  : Given extends (error: never) => infer Result
    ? Awaited<Result>
    : never;

const FLIGHT_NEEDS_NAME =
  'The lock option singleFlight needs a name here. Calls with the same name and keys share one result, so give each kind of work its own.';

/** Locks for code that is not a whole method, and the operator's view of all locks. */
@Injectable()
export class RedisLockService {
  /** What happens to this app's calls. A listener that throws is logged, and harms no lock. */
  readonly events: Observable<LockEvent>;
  private readonly engine: LockEngine;
  private readonly link: EngineLink;
  @Inject(Databases) private readonly databases?: Databases;

  constructor(@Inject(LOCK_ENGINE) engine: unknown) {
    this.engine = engine as LockEngine;
    this.link = new EngineLink().connect(this.engine);
    this.events = eventStream(this.engine.runtime.reporter);
  }

  /** Runs the work under the lock, and gives its result after the release. */
  withLock<
    T,
    Busy extends Handler<LockBusyError> | undefined = (error: LockBusyError) => never,
    Unavailable extends Handler<LockUnavailableError> | undefined = (
      error: LockUnavailableError,
    ) => never,
  >(
    keys: Keys,
    work: (lock: HeldLock) => T | PromiseLike<T>,
    options?: LockOptions & { onBusy?: Busy; onUnavailable?: Unavailable },
  ): Promise<T | ResultOf<Busy> | ResultOf<Unavailable>> {
    const result = rejectIfThrows(() => {
      const given = options === undefined ? undefined : readOptions(options, WITH_LOCK_RULES);
      assertFunction('withLock', work);
      if (given?.singleFlight && !given.name) throw new TypeError(FLIGHT_NEEDS_NAME);
      return this.run('withLock', keys, work, given as CallOptions | undefined);
    });
    return result as Promise<T | ResultOf<Busy> | ResultOf<Unavailable>>;
  }

  /** Gives a handle that holds the lock until it is released. It suits `await using`. */
  acquire(keys: Keys, options: AcquireOptions = {}): Promise<LockHandle> {
    return rejectIfThrows(() => {
      const given = readOptions(options, ACQUIRE_RULES);
      return openHandle<never>((work) => this.run('acquire', keys, work, given), readDetachTime);
    });
  }

  /** Like `acquire`, but `wait` is 0 unless given, and a busy key gives `null`. */
  tryAcquire(keys: Keys, options: AcquireOptions = {}): Promise<LockHandle | null> {
    return rejectIfThrows(() => {
      const given = readOptions(options, ACQUIRE_RULES);
      const once = { ...given, wait: given.wait ?? 0, onBusy: () => null };
      return openHandle<null>((work) => this.run('tryAcquire', keys, work, once), readDetachTime);
    });
  }

  /** Swaps the ticket of a detached lock for a new handle. Gives `null` if it was used or has expired. */
  resume(ticket: string, options: ResumeOptions = {}): Promise<LockHandle | null> {
    return rejectIfThrows(() => {
      const site = siteOf('resume', readOptions(options, LEADER_RULES));
      const spec = { ...readTicket(ticket), site, signal: undefined };
      const run = (work: Work): Promise<unknown> =>
        this.engine.run({ ...spec, work }).catch(nullIfGone);
      return openHandle<null>(run, readDetachTime);
    });
  }

  /**
   * Runs the work under the lock that a ticket stands for. The ticket is used up only if the work
   * succeeds. It rejects with a `LockTicketError` if the ticket is no good for these keys.
   */
  withTicket<T>(
    keys: Keys,
    ticket: string,
    work: (lock: HeldLock) => T | PromiseLike<T>,
    options: TicketOptions = {},
  ): Promise<T> {
    const result = rejectIfThrows(() => {
      const given = readOptions(options, TICKET_RULES);
      const site = siteOf('withTicket', given);
      assertFunction('withTicket', work);
      return this.withKeys(keys, site, (keyList) => {
        const spec = { ...readTicketFor(keyList, ticket), site, work, signal: given.signal };
        return this.engine.run({ ...spec, spendsOnSuccess: true });
      });
    });
    return result as Promise<T>;
  }

  /** Keeps the locks that are taken beneath the work until it settles, as a transaction needs. */
  scope<T>(work: () => T | PromiseLike<T>): Promise<T> {
    return rejectIfThrows(() => {
      assertFunction('scope', work);
      return this.engine.scope(async () => {
        const result = await work();
        const refusal = refuseResult(result);
        if (refusal) throw refusal;
        return result;
      });
    });
  }

  /** Runs the work in one process at a time, and again whenever it ends, until it is stopped. */
  lead(key: string, work: (lock: HeldLock) => unknown, options: LeaderOptions = {}): Leadership {
    assertFunction('lead', work);
    const site = siteOf('lead', readOptions(options, LEADER_RULES));
    return this.engine.elections.create(toKey(key)).addWork({ site, work }).start();
  }

  /**
   * Makes the `@WithLock` methods work on an object that Nest did not construct, and gives it back.
   * If it is the client of an ORM, its transactions keep their locks, as those of a provider do.
   */
  bind<T extends object>(instance: T): T {
    this.databases?.bind(instance);
    return this.link.bind(instance);
  }

  /** Who holds the key, in any process, or `null` if it is free. */
  async inspect(key: string): Promise<LockInfo | null> {
    return inspectLock(this.engine.admin, toKey(key)).catch(unavailable([key]));
  }

  /** The held locks whose keys match a glob. It scans, so it is not a snapshot. */
  async *list(pattern = '*'): AsyncIterable<LockInfo> {
    await this.engine.runtime.store.opened;
    try {
      yield* listLocks(this.engine.admin, pattern);
    } catch (error) {
      unavailable([])(error as Error);
    }
  }

  /** Takes the key from all of its holders, whose work may go on. Gives whether the key was held. */
  async forceRelease(key: string): Promise<boolean> {
    return forceReleaseLock(this.engine.admin, toKey(key)).catch(unavailable([key]));
  }

  private run(
    method: string,
    keys: Keys,
    work: Work,
    options: CallOptions | undefined,
  ): Promise<unknown> {
    const site = siteOf(method, options);
    const { signal, onBusy, onUnavailable } = options ?? {};
    return this.withKeys(keys, site, (keyList) =>
      this.engine.run({
        keys: keyList,
        site,
        work,
        signal,
        onBusy: onBusy === 'skip' ? ignore : onBusy,
        onUnavailable: onUnavailable === 'skip' ? ignore : onUnavailable,
      }),
    );
  }

  private withKeys(
    keys: Keys,
    site: CallSite,
    run: (keys: string[]) => Promise<unknown>,
  ): Promise<unknown> {
    let keyList: string[];
    try {
      keyList = toKeyList(keys);
    } catch (error) {
      return this.engine.refuseKey(error as LockKeyError, site);
    }
    return run(keyList);
  }
}

function siteOf(method: string, options: CallOptions | undefined): CallSite {
  const name = options?.name;
  const caller = name ? `${method} (${name})` : method;
  const failsFast = options?.onUnavailable !== undefined;
  return { ...options, name: name ?? 'unnamed', caller, failsFast, refuseResult };
}

function refuseResult(result: unknown): Error | undefined {
  const advice =
    'Put @WithLock on a method that returns it, or await it in the work with lastValueFrom().';
  return refuseObservable(result, 'The work', advice);
}

function nullIfGone(error: unknown): null {
  if (error instanceof LockTicketError) return null;
  throw error;
}

function readDetachTime(time: unknown): number {
  return readTime('time of detach', time, 1);
}

/** Turns a wrong argument into a rejection. An async function would cost each call two promises. */
function rejectIfThrows<T>(call: () => Promise<T>): Promise<T> {
  try {
    return call();
  } catch (error) {
    return rejectLater(error);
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
