import type { HeldLock } from '../lock/held-lock.js';
import { isInside } from '../lock/holder.js';
import { takeHandlerScope } from './handler-scope.js';
import type { MethodLock } from './method-lock.js';
import type { RunLocked } from './streams.js';
import { lockHandler, lockPerSubscription } from './streams.js';

export type Method = (this: unknown, ...args: unknown[]) => unknown;

export interface Wrapping {
  readonly method: Method;
  /** Outermost first. */
  readonly locks: readonly [MethodLock, ...MethodLock[]];
  readonly observable: boolean;
  /** A wrapper further out takes these locks now. */
  superseded: boolean;
}

/** The function that stands in for a method, and calls it under its locks. */
export function createWrapper(wrapping: Wrapping): Method {
  const { method, locks, observable } = wrapping;
  const [first] = locks;

  function wrapper(this: unknown, ...args: unknown[]): unknown {
    // Whoever kept a superseded wrapper and calls it directly still gets the lock.
    if (wrapping.superseded && isInside(first.site)) return method.apply(this, args);
    const scope = takeHandlerScope(wrapper);
    const invoke = (): unknown => method.apply(this, args);
    if (observable) return lockPerSubscription(underAll(locks, this, args), invoke, scope);
    if (scope) return lockHandler(underAll(locks, this, args), invoke, scope);
    if (locks.length === 1) return first.run(this, args, invoke, undefined);
    return underAll(locks, this, args)(invoke, undefined);
  }

  for (const key of Reflect.getOwnMetadataKeys(method)) {
    Reflect.defineMetadata(key, Reflect.getOwnMetadata(key, method), wrapper);
  }
  Object.defineProperties(wrapper, {
    name: { value: method.name },
    length: { value: method.length },
  });
  return Object.assign(wrapper, method);
}

function underAll(locks: readonly MethodLock[], instance: unknown, args: unknown[]): RunLocked {
  return (work, cancelled) => {
    const enter = (held: readonly HeldLock[]): unknown => {
      const lock = locks[held.length];
      return lock
        ? lock.run(instance, args, (next) => enter([...held, next]), cancelled)
        : work(held);
    };
    return enter([]) as Promise<unknown>;
  };
}
