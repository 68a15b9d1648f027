import { Inject } from '@nestjs/common';
import type { HeldLock } from '../../lock/holder/held-lock.js';
import { LEADERS } from '../common/tokens.js';
import { decorateMethod, returnsObservable } from '../decorator/decorate-method.js';
import { asReplacementOf, type Method } from '../decorator/wrapper.js';
import type { LeaderOptions } from '../options/options.js';
import { declareLeader, readDeclaration, type LeaderRegistry } from './leader-methods.js';

/** A method decorator that has the compiler check the method's parameter and result. */
export interface LeaderDecorator {
  <M extends (lock: HeldLock) => PromiseLike<unknown>>(
    target: object,
    name: string | symbol,
    descriptor: TypedPropertyDescriptor<M>,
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
  return decorateMethod('@Leader', (prototype, method, descriptor, caller) => {
    if (returnsObservable(prototype, method)) {
      throw new TypeError('Nothing would subscribe to its Observable. Make it an async method.');
    }
    declareLeader(prototype, method, readDeclaration('@Leader', key, options, caller));
    descriptor.value = onlyWithLock(descriptor.value as Method, caller);
    requireModule(prototype);
  });
}

/** Refuses a call with no lock. A schedule or a route would otherwise run it in every process. */
function onlyWithLock(method: Method, caller: string): Method {
  return asReplacementOf(method, async function (this: unknown, ...args: unknown[]) {
    if ((args[0] as Partial<HeldLock> | undefined)?.signal instanceof AbortSignal)
      return method.apply(this, args);
    throw new TypeError(
      `${caller} has @Leader, and did not run: it was called without its lock. For a method that is called from elsewhere, use @OnOneInstance.`,
    );
  });
}

/** Has Nest inject `Leaders`, so that an app without the module fails to boot. */
function requireModule(prototype: object): void {
  if (LEADERS in prototype) return;
  Inject(LEADERS)(prototype, LEADERS);
  Object.defineProperty(prototype, LEADERS, {
    // A testing module's `useMocker` may inject any object.
    set(this: object, leaders: Partial<LeaderRegistry>) {
      leaders.register?.(this);
    },
  });
}
