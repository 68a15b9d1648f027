import type { Observable } from 'rxjs';
import type { OnBusy, OnUnavailable } from '../options/options.js';

/** A template, a list of templates, or a function of the method's arguments and `this`. */
export type LockKey<Args extends unknown[] = never[], This = never> =
  string | readonly string[] | ((this: This, ...args: Args) => string | readonly string[]);

/**
 * A method decorator that has the compiler check the method against the key and the options. The
 * compiler also infers `Args` and `This` from the method, so a key function needs no annotations.
 */
export interface LockDecorator<Args extends unknown[], This, Busy, Unavailable = undefined> {
  <
    M extends (...args: never[]) => PromiseLike<unknown> | Observable<unknown>,
    Target extends ([This] extends [never] ? object : This),
  >(
    target: Target,
    name: string | symbol,
    descriptor: TypedPropertyDescriptor<M> &
      (Passes<Args> | Equal<Args, Parameters<M>>) &
      Passes<HandlerArgs<Busy>> &
      Passes<HandlerArgs<Unavailable>> &
      MayGive<ReturnType<M>, HandlerResult<Busy, OnBusy>, 'onBusy'> &
      MayGive<ReturnType<M>, HandlerResult<Unavailable, OnUnavailable>, 'onUnavailable'>,
  ): void;
  /**
   * Never called. The compiler compares an overloaded type without its type parameters, which lets
   * this one pass as a `MethodDecorator`, as in `applyDecorators()`. It also infers `This` here.
   */
  (target: This, name: never, descriptor: never, unused: never): void;
}

/**
 * The descriptor of a method whose arguments suit a function that takes `Args`. The check is an
 * assignment to `set`, because the compiler does not resolve a conditional type in a generic class.
 */
type Passes<Args extends unknown[]> = [Args[number]] extends [never]
  ? unknown
  : { set?: (standIn: (...args: Args) => never) => void };

/** Lets an overloaded method pass, whose `Args` the compiler infers from its last overload alone. */
type Equal<A, B> = [A, B] extends [B, A] ? unknown : never;

type HandlerArgs<Handler> = [Handler] extends [(error: never, ...args: infer Args) => unknown]
  ? Args
  : [];

/**
 * What a handler gives. It is `never`, and so goes unchecked, for options typed as plain
 * `WithLockOptions`.
 */
type HandlerResult<Handler, Plain> = [Plain] extends [Handler]
  ? never
  : Handler extends 'skip'
    ? undefined
    : Handler extends (...args: never[]) => infer Result
      ? Awaited<Result>
      : never;

/** `unknown` if a method's return type has room for the result. Else a message for the compiler. */
type MayGive<Returned, Result, Option extends string> = [Result] extends [never]
  ? unknown
  : Promise<Result> extends Returned
    ? unknown
    : Observable<Result extends Observable<infer Value> ? Value : Result> extends Returned
      ? unknown
      : `The method's return type must include what ${Option} gives: undefined, for 'skip'`;
