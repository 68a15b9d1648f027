export {
  LockBusyError,
  LockCancelledError,
  LockError,
  LockKeyError,
  LockLostError,
  LockTicketError,
  LockUnavailableError,
} from './common/errors.js';
export type { LockErrorCode, LockErrorFacts } from './common/errors.js';
export type { LockEvent, LockEventType } from './lock/support/events.js';
export type { HeldLock, Leadership, LockHandle } from './lock/holder/held-lock.js';
export { currentLock } from './lock/scope/context.js';
export type { HolderInfo, LockInfo } from './lock/store/admin.js';
export type { LockDecorator, LockKey } from './nest/decorator/decorator-types.js';
export { LockInterceptor } from './nest/handlers/lock.interceptor.js';
export { Leader } from './nest/leader/leader.decorator.js';
export type { LeaderDecorator } from './nest/leader/leader.decorator.js';
export { OnOneInstance } from './nest/leader/on-one-instance.decorator.js';
export type { OnOneInstanceDecorator } from './nest/leader/on-one-instance.decorator.js';
export { OncePerTick } from './nest/schedule/once-per-tick.decorator.js';
export type {
  AcquireOptions,
  LeaderOptions,
  LockOptions,
  OncePerTickOptions,
  RedisLockModuleAsyncOptions,
  RedisLockModuleOptions,
  RedisLockOptionsFactory,
  RedisLockStoreOptions,
  ResumeOptions,
  TicketOptions,
  WithLockOptions,
} from './nest/options/options.js';
export type { RedisCredentials } from './redis/client/login.js';
export type { RedisSource } from './redis/client/source/source.js';
export { RedisLockModule } from './nest/redis-lock.module.js';
export { RedisLockService } from './nest/redis-lock.service.js';
export { WithLock } from './nest/decorator/with-lock.decorator.js';
