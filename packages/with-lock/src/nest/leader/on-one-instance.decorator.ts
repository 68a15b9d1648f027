import { decorateMethod, returnsObservable } from '../decorator/decorate-method.js';
import { engineOf } from '../decorator/engine-link.js';
import { linkClass } from '../decorator/locked-method.js';
import { asReplacementOf, type Method } from '../decorator/wrapper.js';
import type { LeaderOptions } from '../options.js';
import { declareLeader, readDeclaration } from './leader-methods.js';

/** A method decorator that has the compiler check that the result may be `undefined`. */
export interface OnOneInstanceDecorator {
  <Method extends (...args: never[]) => PromiseLike<unknown>>(
    target: object,
    name: string | symbol,
    descriptor: TypedPropertyDescriptor<Method> &
      (Promise<undefined> extends ReturnType<Method>
        ? unknown
        : "The method's return type must include undefined, which the other instances get"),
  ): void;
  /** Never called. As in `LockDecorator`, an overload lets this pass to `applyDecorators()`. */
  (target: object, name: never, descriptor: never, unused: never): void;
}

/**
 * Runs a method only in the process that leads its key, under that lock. Elsewhere a call gives
 * `undefined`. The key is `Class.method` by default.
 *
 * @example
 * ```ts
 * @Interval(1000)
 * @OnOneInstance('sweep')
 * async sweep(): Promise<void> {}
 * ```
 */
export function OnOneInstance(key?: string, options: LeaderOptions = {}): OnOneInstanceDecorator {
  return decorateMethod('@OnOneInstance', (prototype, name, descriptor, caller) => {
    if (returnsObservable(prototype, name)) {
      throw new TypeError('Its Observable would run outside the lock. Make it an async method.');
    }
    const declared = readDeclaration('@OnOneInstance', key ?? caller, options, caller);
    const method = descriptor.value as Method;
    declareLeader(prototype, name, declared);
    linkClass(prototype);
    descriptor.value = asReplacementOf(method, async function (this: unknown, ...args: unknown[]) {
      const { elections } = await engineOf(this, `${caller} has @OnOneInstance`);
      const work = (): unknown => method.apply(this, args);
      return elections.shared(declared.key).runIfLeading(work, declared.site);
    });
  });
}
