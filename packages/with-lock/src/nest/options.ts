import type { FactoryProvider, ModuleMetadata, Type } from '@nestjs/common';
import type { Cluster, Redis, RedisOptions } from 'ioredis';
import type { LockBusyError } from '../errors.js';

/** Times are in milliseconds. */
export interface RedisLockModuleOptions {
  /** A URL, ioredis options (Sentinel too), or a client, which is never closed or reconfigured. */
  redis: string | RedisOptions | Redis | Cluster;
  /** Stands between the client's `keyPrefix` and the lock's key. Default `'lock:'`. */
  prefix?: string;
  /** The lease, which renews itself: how long a dead holder blocks others. Default 10 000. */
  ttl?: number;
  /** How long a call waits. `0` tries once, and `Infinity` is allowed. Default 10 000. */
  wait?: number;
  /** A call gets its lock or its error within `wait + redisTimeout`. Default 2 000. */
  redisTimeout?: number;
  /** How many calls may wait for one key in one process. Default 10 000. */
  maxWaiters?: number;
  /** How long `app.close()` waits for running holders. Default 10 000. */
  shutdownTimeout?: number;
  /** How long a restarted or new primary grants nothing. `0` turns it off. Default `ttl`. */
  restartGrace?: number;
  /** A grant or a renewal counts once this many replicas have it. Default 0. */
  confirmReplicas?: number;
}

export interface RedisLockOptionsFactory {
  createRedisLockOptions(): RedisLockModuleOptions | Promise<RedisLockModuleOptions>;
}

/** Give one of `useFactory`, `useClass` and `useExisting`. */
export interface RedisLockModuleAsyncOptions {
  imports?: ModuleMetadata['imports'];
  inject?: FactoryProvider['inject'];
  useFactory?: FactoryProvider<RedisLockModuleOptions>['useFactory'];
  useClass?: Type<RedisLockOptionsFactory>;
  useExisting?: Type<RedisLockOptionsFactory>;
}

/** What the service and the decorator have in common. Times are in milliseconds. */
export interface CallOptions {
  /** The lease, in place of the module's. */
  ttl?: number;
  /** How long to wait, in place of the module's. */
  wait?: number;
  /** Lets the calls that the work makes enter its keys. Default `false`: they queue. */
  reentrant?: boolean;
  /** The key stays taken this long from the grant, even if the work ends or the process dies. */
  minHold?: number;
  /** This long after the grant the lock counts as lost, and is no longer renewed. */
  maxHold?: number;
  /** The label in events and metrics. */
  name?: string;
}

export interface LockOptions extends CallOptions {
  /** Aborting it ends the wait. It never frees a lock under running work. */
  signal?: AbortSignal;
}

/** What to do when the call's own keys are busy: give `undefined`, or the function's result. */
export type OnBusy<Result = unknown, Args extends unknown[] = never[], This = never> =
  'skip' | ((this: This, error: LockBusyError, ...args: Args) => Result);

export interface WithLockOptions<Busy extends OnBusy | undefined = OnBusy> extends CallOptions {
  /** `'skip'`, or a function that gets the error, then the method's arguments and `this`. */
  onBusy?: Busy;
  /** Says that the method returns an Observable, where `import type` or an alias hides that. */
  observable?: boolean;
}
