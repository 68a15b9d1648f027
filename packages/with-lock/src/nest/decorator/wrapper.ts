import type { CallSpec, Work } from '../../lock/call/spec.js';
import type { Holder } from '../../lock/holder/holder.js';
import { runningHolderOf } from '../../lock/scope/context.js';
import type { WaitSignal } from '../../lock/support/cancellation.js';
import { takeInterceptedCall } from '../handlers/intercepted-call.js';
import type { Route } from '../handlers/stream-relay.js';
import type { OnStream } from '../handlers/streams.js';
import { keepKeysFor, lockPerSubscription, passStream, relayToNest } from '../handlers/streams.js';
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

const NONE_HELD: readonly Holder[] = [];

/** Calls a method under its locks. */
export function createWrapper(wrapping: Wrapping, replaced: Method): Method {
  const { method, locks, observable, whole } = wrapping;

  function wrapper(this: unknown, ...args: unknown[]): unknown {
    // A decorator may call a superseded wrapper later, or with other arguments. Then it locks too.
    if (wrapping.superseded && locks.every((lock) => lock.isHeldFor(this, args))) {
      const holders = whole.locks.flatMap((lock) => runningHolderOf(lock) ?? []);
      return keepKeysFor(method.apply(this, args), holders, whole);
    }
    const intercepted = takeInterceptedCall(wrapper);
    const call = { locks, instance: this, args, invoke: (): unknown => method.apply(this, args) };
    if (observable)
      return lockPerSubscription(
        (cancelled, onStream) => runLocked(call, cancelled, onStream),
        intercepted,
        whole,
      );
    return runLocked(call, intercepted?.cancelled, intercepted && relayToNest(intercepted, whole));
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

interface MethodCall {
  readonly locks: Wrapping['locks'];
  readonly instance: unknown;
  readonly args: unknown[];
  readonly invoke: () => unknown;
}

/** Takes the next lock inside those that are held, and calls the method inside the last. */
function runLocked(
  call: MethodCall,
  cancelled: WaitSignal | undefined,
  onStream: OnStream | undefined,
  held = NONE_HELD,
): Promise<unknown> {
  const { locks, instance, args, invoke } = call;
  const work: Work =
    held.length === locks.length - 1
      ? invoke
      : (holder) => runLocked(call, cancelled, onStream, [...held, holder]);
  const takeOver: CallSpec['takeOver'] =
    onStream && ((result, holder) => passStream(result, [...held, holder], onStream));
  return (locks[held.length] as DeclaredLock).run(instance, args, work, cancelled, takeOver);
}
