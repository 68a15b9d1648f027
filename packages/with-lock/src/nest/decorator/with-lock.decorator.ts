import { ignore } from '../../common/ignore.js';
import { createKeyMaker } from '../../keys/key-maker.js';
import { signatureOf } from '../../keys/parameters.js';
import { COMPUTED_RULES, DECORATOR_RULES, readOptions } from '../options/option-rules.js';
import type { OnBusy, OnUnavailable, WithLockOptions } from '../options/options.js';
import { DeclaredLock, type Options, type OptionsMaker } from './declared-lock.js';
import { decorateMethod, returnsObservable } from './decorate-method.js';
import type { LockDecorator, LockKey } from './decorator-types.js';
import { LockedMethod } from './locked-method.js';
import type { Method } from './wrapper.js';

/**
 * Runs an async method under a lock that all processes share.
 *
 * @example
 * ```ts
 * @WithLock('balance:<userId>')
 * async earn(userId: string, amount: number): Promise<Entry> {}
 * ```
 */
export function WithLock<
  Args extends unknown[] = unknown[],
  This = unknown,
  Busy extends OnBusy | undefined = OnBusy,
  Unavailable extends OnUnavailable | undefined = OnUnavailable,
>(
  key: LockKey<Args, This>,
  options?:
    | WithLockOptions<Busy, Unavailable>
    | ((this: This, ...args: Args) => WithLockOptions<Busy, Unavailable>),
): LockDecorator<Args, This, Busy, Unavailable> {
  const decorator = decorateMethod('@WithLock', (prototype, method, descriptor, caller) => {
    const read =
      typeof options === 'function'
        ? toOptionsMaker(options as Method, caller)
        : readOptions((options ?? {}) as WithLockOptions, DECORATOR_RULES);
    const fixed: Options = typeof read === 'function' ? {} : read;
    const { observable = returnsObservable(prototype, method) } = fixed;
    if (observable && fixed.singleFlight) {
      throw new TypeError("The option singleFlight can't share an Observable. Give a promise.");
    }
    const makeKeys = createKeyMaker(key, () => signatureOf(prototype.constructor, method));
    const lock = new DeclaredLock(caller, [key].flat(), makeKeys, read);
    const locked = LockedMethod.of(prototype, method);
    descriptor.value = locked.add(descriptor.value as Method, lock, observable);
  });
  return decorator as LockDecorator<Args, This, Busy, Unavailable>;
}

function toOptionsMaker(makeOptions: Method, caller: string): OptionsMaker {
  return (instance, args) => {
    const made = makeOptions.apply(instance, args) as WithLockOptions;
    try {
      return readOptions(made, COMPUTED_RULES);
    } catch (cause) {
      // If it is a promise that rejects, nobody else would handle that.
      Promise.resolve(made).catch(ignore);
      throw new TypeError(`@WithLock on ${caller}: ${(cause as Error).message}`, { cause });
    }
  };
}
