import type { FactoryProvider, ModuleMetadata, Type } from '@nestjs/common';
import type { LockBusyError, LockUnavailableError } from '../../common/errors.js';
import type { RedisCredentials } from '../../redis/client/login.js';
import type { RedisSource } from '../../redis/client/source/source.js';

/** Milliseconds, as a number or a string of digits, or a string with a unit such as `'30s'`. */
export type Time = number | string;

/** A whole number, or a string of digits. */
export type Count = number | string;

export interface RedisLockModuleOptions {
  /** A URL, or the options or a client of ioredis or node-redis. A client is only read. */
  redis: RedisSource;
  /** Asked for each new connection, and now and then for open ones. It overrides any password. */
  credentials?: () => RedisCredentials | PromiseLike<RedisCredentials>;
  /** Stands between the client's `keyPrefix` and the lock's key. Default `'lock:'`. */
  prefix?: string;
  /** The lease, which renews itself: how long a dead holder blocks others. Default 10 000. */
  ttl?: Time;
  /** How long a call waits. `0` tries once, and `Infinity` is allowed. Default 15 000. */
  wait?: Time;
  /** A call gets its lock or its error within `wait + redisTimeout`. Default 2 000. */
  redisTimeout?: Time;
  /** How many calls may wait for one key in one process. Default 10 000. */
  maxWaiters?: Count;
  /** How long `app.close()` waits for running holders. Default 10 000. */
  shutdownTimeout?: Time;
  /**
   * How long this app may be away from Redis and keep its locks. `0` turns the grace period off.
   * Default 10 000.
   */
  restartGrace?: Time;
  /** A grant or a renewal counts once this many replicas have it. Default 0. */
  confirmReplicas?: Count;
  /** With `false` the app never leads: no `@Leader`, `@OnOneInstance` or `@OncePerTick` method runs in it. Default `true`. */
  leaders?: boolean | string;
  /** With `false` no library is wrapped: transactions keep no locks, and reads may be old. Default `true`. */
  transactions?: boolean | string;
}

/** The module's options for an app with no Redis, as in development. */
export interface RedisLockStoreOptions extends Omit<RedisLockModuleOptions, 'redis'> {
  /** A `MemoryLockStore`. Its locks reach no other process. */
  store: { open(listener: never): unknown };
  redis?: undefined;
}

export type ModuleOptions = RedisLockStoreOptions | RedisLockModuleOptions;

export interface RedisLockOptionsFactory {
  createRedisLockOptions(): ModuleOptions | Promise<ModuleOptions>;
}

/** Give one of `useFactory`, `useClass` and `useExisting`. */
export interface RedisLockModuleAsyncOptions {
  imports?: ModuleMetadata['imports'];
  inject?: FactoryProvider['inject'];
  useFactory?: FactoryProvider<ModuleOptions>['useFactory'];
  useClass?: Type<RedisLockOptionsFactory>;
  useExisting?: Type<RedisLockOptionsFactory>;
}

export interface LeaderOptions {
  /** The lease, in place of the module's. */
  ttl?: Time;
  /** The label in events and metrics. */
  name?: string;
  /** `false` says that the lock guards no data in a database. It is then not fenced, and its reads may be old. */
  fenced?: boolean;
  /** This long after the grant the lock counts as lost, and is no longer renewed. */
  maxHold?: Time;
}

export interface OncePerTickOptions extends LeaderOptions {
  /** How long a tick waits out an outage, in place of the module's `wait`. It never waits for a run. */
  wait?: Time;
}

export type ResumeOptions = LeaderOptions;

/** What every way to ask for a lock takes. */
export interface CallOptions extends ResumeOptions {
  /** How long to wait, in place of the module's. */
  wait?: Time;
  /** The key stays taken this long from the grant, even if the work ends or the process dies. */
  minHold?: Time;
  /** How many permits the key has, in all processes together. From 1, the default, to 1000. */
  limit?: Count;
  /** How many of the `limit` permits this call takes. Default 1. */
  weight?: Count;
  /** `'shared'` makes the call a reader, which excludes only writers. It takes no `limit`. */
  mode?: 'exclusive' | 'shared';
}

/** For a call that runs the work itself: the decorator and `withLock`. */
export interface WorkOptions extends CallOptions {
  /** Lets the calls that the work makes enter its keys. Default `false`: they queue. */
  reentrant?: boolean;
  /** After a loss, gives the work's own result or error. For work whose writes are all fenced. */
  onLost?: 'return';
  /**
   * If the same call, with the same keys, is waiting or running in this process, this one gets its
   * result or error. `withLock` needs a `name` for it.
   */
  singleFlight?: boolean;
}

/** The options of `acquire` and `tryAcquire`. */
export interface AcquireOptions extends CallOptions {
  /** Aborting it ends the wait. It never frees a lock under running work. */
  signal?: AbortSignal;
}

/** The options of `withLock`. */
export interface LockOptions extends AcquireOptions, WorkOptions {}

/** The options of `withTicket`. */
export type TicketOptions = ResumeOptions &
  Pick<LockOptions, 'wait' | 'signal' | 'reentrant' | 'onLost'>;

/** What to do when the call's own keys are busy: give `undefined`, or the function's result. */
export type OnBusy<Result = unknown, Args extends unknown[] = never[], This = never> =
  'skip' | ((this: This, error: LockBusyError, ...args: Args) => Result);

/** The same for a lock that is unavailable. Such a call does not wait out a known outage. */
export type OnUnavailable<Result = unknown, Args extends unknown[] = never[], This = never> =
  'skip' | ((this: This, error: LockUnavailableError, ...args: Args) => Result);

export interface WithLockOptions<
  Busy extends OnBusy | undefined = OnBusy,
  Unavailable extends OnUnavailable | undefined = OnUnavailable,
> extends WorkOptions {
  /** `'skip'`, or a function that gets the error, then the method's arguments and `this`. */
  onBusy?: Busy;
  /** As `onBusy`, for a `LockUnavailableError`. The work does not run. */
  onUnavailable?: Unavailable;
  /** Says that the method returns an Observable, where `import type` or an alias hides that. */
  observable?: boolean;
}
