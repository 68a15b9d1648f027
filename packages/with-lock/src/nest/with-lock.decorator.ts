import { isObservable, Observable } from 'rxjs';
import { createKeyMaker } from '../keys/key-maker.js';
import type { Signature } from '../keys/parameters.js';
import { readSignature } from '../keys/parameters.js';
import { LockedMethod } from './locked-method.js';
import { MethodLock } from './method-lock.js';
import { checkOptions, DECORATOR_RULES } from './option-rules.js';
import type { OnBusy, WithLockOptions } from './options.js';
import type { Method } from './wrapper.js';

/** A template, a list of templates, or a function of the method's arguments and `this`. */
export type LockKey<Args extends unknown[] = never[], This = never> =
  string | readonly string[] | ((this: This, ...args: Args) => string | readonly string[]);

type LockableMethod = (...args: never[]) => PromiseLike<unknown> | Observable<unknown>;
type ValueOf<Result> = Result extends Observable<infer Value> ? Value : Awaited<Result>;
type BusyValue<Busy> = Busy extends 'skip'
  ? undefined
  : Busy extends (...args: never[]) => infer Result
    ? ValueOf<Result>
    : never;

/** `unknown` for a method that suits the decorator. Else a message, which the compiler shows. */
type Suits<M extends LockableMethod, Args extends unknown[], Busy> = ((
  ...args: Args
) => void) extends (...args: Parameters<M>) => void
  ? [BusyValue<Busy>] extends [ValueOf<ReturnType<M>>]
    ? unknown
    : "The method's return type must include what onBusy gives: undefined, for 'skip'"
  : "The key function's parameters must match the method's";

export type LockDecorator<Args extends unknown[], Busy> = <M extends LockableMethod>(
  target: object,
  name: string | symbol,
  descriptor: TypedPropertyDescriptor<M> & Suits<M, Args, Busy>,
) => void;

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
  Busy extends OnBusy | undefined = undefined,
>(key: LockKey<Args, This>, options?: WithLockOptions<Busy>): LockDecorator<Args, Busy> {
  return (target, name, descriptor) => {
    const owner = typeof target === 'function' ? target : target.constructor;
    const caller = `${owner.name}.${String(name)}`;
    try {
      annotate(target, name, descriptor as PropertyDescriptor, caller, key, options ?? {});
    } catch (cause) {
      throw new TypeError(`@WithLock on ${caller}: ${(cause as Error).message}`, { cause });
    }
  };
}

function annotate(
  prototype: object,
  method: string | symbol,
  descriptor: PropertyDescriptor | undefined,
  caller: string,
  key: unknown,
  options: WithLockOptions<OnBusy | undefined>,
): void {
  if (typeof prototype === 'function' || typeof descriptor?.value !== 'function') {
    throw new TypeError('It works on instance methods only, not on statics, fields or accessors.');
  }
  checkOptions(options, DECORATOR_RULES);
  let signature: Signature | undefined;
  const makeKeys = createKeyMaker(
    key,
    () =>
      (signature ??= readSignature(
        Function.prototype.toString.call(prototype.constructor),
        String(method),
      )),
  );
  const { name, onBusy, observable = returnsObservable(prototype, method), ...terms } = options;
  const label = name ?? (typeof key === 'function' ? caller : [key].flat().join(','));
  const lock = new MethodLock(
    { ...terms, name: label, caller, refuseResult: (result) => refuseObservable(result, caller) },
    makeKeys,
    onBusy as OnBusy<unknown, unknown[], unknown> | undefined,
  );
  descriptor.value = LockedMethod.of(prototype, method).add(
    descriptor.value as Method,
    lock,
    observable,
  );
}

function returnsObservable(prototype: object, method: string | symbol): boolean {
  const type: unknown = Reflect.getMetadata('design:returntype', prototype, method);
  return (
    type === Observable || (typeof type === 'function' && type.prototype instanceof Observable)
  );
}

/** Its work would start at a subscription, after the release. */
function refuseObservable(result: unknown, caller: string): Error | undefined {
  if (!isObservable(result)) return undefined;
  return new TypeError(
    `${caller} gave an Observable, which would run after the lock is released. ` +
      'Declare its return type as Observable, with a plain import, or give @WithLock { observable: true }.',
  );
}
