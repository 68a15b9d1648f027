export { LOCK_STORE } from '../nest/common/tokens.js';
export { MemoryLockStore } from './memory-lock-store.js';
export { RedisLockTestingModule } from './redis-lock-testing.module.js';
export type { RedisLockTestingOptions } from './redis-lock-testing.module.js';
export { withTestLocks } from './with-test-locks.js';
