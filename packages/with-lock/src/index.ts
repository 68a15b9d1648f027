export {
  LockBusyError,
  LockCancelledError,
  LockError,
  LockKeyError,
  LockLostError,
  LockUnavailableError,
} from './errors.js';
export type { LockErrorCode, LockErrorFacts } from './errors.js';
export type { LockEvent, LockEventType } from './lock/events.js';
export type { HeldLock, LockHandle } from './lock/held-lock.js';
export { currentLock } from './lock/holder.js';
export type { LockInfo } from './lock/store.js';
export type { LockDecorator, LockKey } from './nest/decorator-types.js';
export { LockInterceptor } from './nest/lock.interceptor.js';
export type {
  LockOptions,
  RedisLockModuleAsyncOptions,
  RedisLockModuleOptions,
  RedisLockOptionsFactory,
  WithLockOptions,
} from './nest/options.js';
export { RedisLockModule } from './nest/redis-lock.module.js';
export { RedisLockService } from './nest/redis-lock.service.js';
export { WithLock } from './nest/with-lock.decorator.js';
