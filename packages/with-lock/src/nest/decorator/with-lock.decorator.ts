import { createKeyMaker } from '../../keys/key-maker.js';
import { signatureOf } from '../../keys/parameters.js';
import { isStream } from '../handlers/is-stream.js';
import { readOptions, DECORATOR_RULES } from '../option-rules.js';
import type { OnBusy, WithLockOptions } from '../options.js';
import { DeclaredLock } from './declared-lock.js';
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
>(key: LockKey<Args, This>, options?: WithLockOptions<Busy>): LockDecorator<Args, This, Busy> {
  const decorator = decorateMethod('@WithLock', (prototype, method, descriptor, caller) => {
    const read = readOptions<WithLockOptions<OnBusy | undefined>>(options ?? {}, DECORATOR_RULES);
    const { name, onBusy, observable = returnsObservable(prototype, method), ...terms } = read;
    const label = name ?? (typeof key === 'function' ? caller : [key].flat().join(','));
    const lock = new DeclaredLock(
      { ...terms, name: label, caller, refuseResult: (result) => refuseObservable(result, caller) },
      [key].flat(),
      createKeyMaker(key, () => signatureOf(prototype.constructor, method)),
      onBusy as OnBusy<unknown, unknown[], unknown> | undefined,
    );
    const locked = LockedMethod.of(prototype, method);
    descriptor.value = locked.add(descriptor.value as Method, lock, observable);
  });
  return decorator as LockDecorator<Args, This, Busy>;
}

/** An Observable starts its work when it is subscribed to, which would be after the release. */
function refuseObservable(result: unknown, caller: string): Error | undefined {
  if (!isStream(result)) return undefined;
  return new TypeError(
    `${caller} gave an Observable, which would run after the lock is released. ` +
      'Declare its return type as Observable, with a plain import, or give @WithLock { observable: true }.',
  );
}
