import { Inject } from '@nestjs/common';
import type { LockKeyError } from '../../errors.js';
import { toKey } from '../../keys/key-list.js';
import type { HeldLock } from '../../lock/held-lock.js';
import { describeValue } from '../../text.js';
import { decorateMethod, returnsObservable } from '../decorator/decorate-method.js';
import { LEADER_RULES, readOptions } from '../option-rules.js';
import type { LeaderOptions } from '../options.js';
import { LEADERS } from '../tokens.js';
import { declareLeader } from './leader-methods.js';
import type { Leaders } from './leaders.js';

/** A method decorator that has the compiler check the method's parameter and result. */
export interface LeaderDecorator {
  <Method extends (lock: HeldLock) => PromiseLike<unknown>>(
    target: object,
    name: string | symbol,
    descriptor: TypedPropertyDescriptor<Method>,
  ): void;
  /** Never called. As in `LockDecorator`, an overload lets this pass to `applyDecorators()`. */
  (target: object, name: never, descriptor: never, unused: never): void;
}

/**
 * Runs a method of a singleton provider in one process at a time, from boot to shutdown. The others
 * stand by. The method should return once `lock.signal` has aborted.
 *
 * @example
 * ```ts
 * @Leader('outbox')
 * async relay(lock: HeldLock): Promise<void> {
 *   while (!lock.signal.aborted) await this.sendBatch();
 * }
 * ```
 */
export function Leader(key: string, options: LeaderOptions = {}): LeaderDecorator {
  return decorateMethod('@Leader', (prototype, method, _descriptor, caller) => {
    if (returnsObservable(prototype, method)) {
      throw new TypeError('Nothing would subscribe to its Observable. Make it an async method.');
    }
    const keys = [readKey(key)];
    const { name = key, ...terms } = readOptions(options, LEADER_RULES);
    declareLeader(prototype, method, { keys, site: { ...terms, name, caller } });
    requireModule(prototype);
  });
}

function readKey(key: unknown): string {
  if (typeof key !== 'string' || /<.*>/.test(key)) {
    const given = typeof key === 'string' ? 'has a placeholder' : `is ${describeValue(key)}`;
    throw new TypeError(
      `The key must be one fixed string, but ${given}. For a key that is made at run time, use RedisLockService.lead().`,
    );
  }
  try {
    return toKey(key);
  } catch (error) {
    throw new TypeError((error as LockKeyError).detail);
  }
}

/** Has Nest inject `Leaders`, so that an app without the module fails to boot. */
function requireModule(prototype: object): void {
  if (LEADERS in prototype) return;
  Inject(LEADERS)(prototype, LEADERS);
  Object.defineProperty(prototype, LEADERS, {
    // A testing module's `useMocker` may inject any object.
    set(this: object, leaders: Partial<Leaders>) {
      leaders.notice?.(this);
    },
  });
}
