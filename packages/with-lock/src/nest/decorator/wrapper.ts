import { runningHolderOf } from '../../lock/scope/context.js';
import type { Holder } from '../../lock/holder/holder.js';
import { takeInterceptedCall } from '../handlers/intercepted-call.js';
import type { Route } from '../handlers/stream-relay.js';
import type { RunLocked } from '../handlers/streams.js';
import { keepKeysFor, lockHandler, lockPerSubscription } from '../handlers/streams.js';
import type { DeclaredLock } from './declared-lock.js';

export type Method = (this: unknown, ...args: unknown[]) => unknown;

/** What is known of a method only once all of its decorators have been applied. */
export interface WholeMethod extends Route {
  readonly locks: readonly DeclaredLock[];
}

export interface Wrapping {
  readonly method: Method;
  /** Outermost first. */
  readonly locks: readonly [DeclaredLock, ...DeclaredLock[]];
  readonly observable: boolean;
  readonly whole: WholeMethod;
  /** Whether a wrapper further out takes these locks now. */
  superseded: boolean;
}

/** Calls a method under its locks. */
export function createWrapper(wrapping: Wrapping, replaced: Method): Method {
  const { method, locks, observable, whole } = wrapping;
  const [first] = locks;

  function wrapper(this: unknown, ...args: unknown[]): unknown {
    // A decorator may call a superseded wrapper later, or with other arguments. Then it locks too.
    if (wrapping.superseded && locks.every((lock) => lock.isHeldFor(this, args))) {
      const holders = whole.locks.flatMap((lock) => runningHolderOf(lock) ?? []);
      return keepKeysFor(method.apply(this, args), holders, whole);
    }
    const intercepted = takeInterceptedCall(wrapper);
    const invoke = (): unknown => method.apply(this, args);
    if (!observable && !intercepted && locks.length === 1)
      return first.run(this, args, invoke, undefined);
    const runLocked = underAll(locks, this, args, invoke);
    if (observable) return lockPerSubscription(runLocked, intercepted, whole);
    return intercepted
      ? lockHandler(runLocked, intercepted, whole)
      : runLocked((result) => result, undefined);
  }

  return asReplacementOf(replaced, wrapper);
}

/** Gives a wrapper the name, length, kind and metadata of the method that it replaces. */
export function asReplacementOf(replaced: Method, wrapper: Method): Method {
  for (const key of Reflect.getOwnMetadataKeys(replaced)) {
    Reflect.defineMetadata(key, Reflect.getOwnMetadata(key, replaced), wrapper);
  }
  Object.defineProperties(wrapper, {
    name: { value: replaced.name },
    length: { value: replaced.length },
  });
  // MikroORM's decorators accept only a method whose constructor is `AsyncFunction`.
  Object.setPrototypeOf(wrapper, Object.getPrototypeOf(replaced) as object);
  return Object.assign(wrapper, replaced);
}

function underAll(
  locks: readonly DeclaredLock[],
  instance: unknown,
  args: unknown[],
  invoke: () => unknown,
): RunLocked {
  return (consume, cancelled) => {
    const enter = (held: readonly Holder[]): unknown => {
      const lock = locks[held.length];
      if (!lock) return invoke();
      const work = (next: Holder): unknown => {
        const all = [...held, next];
        return consume(enter(all), all);
      };
      return lock.run(instance, args, work, cancelled);
    };
    return enter([]) as Promise<unknown>;
  };
}
