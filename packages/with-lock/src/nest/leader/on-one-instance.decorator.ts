import type { LeaderOptions } from '../options/options.js';
import { decorateJob } from './decorate-job.js';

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
 * `undefined`. The key is `Class.method` by default. A job that need not stay in one process is
 * better off with `@OncePerTick`.
 *
 * @example
 * ```ts
 * @Interval(1000)
 * @OnOneInstance('sweep')
 * async sweep(): Promise<void> {}
 * ```
 */
export function OnOneInstance(key?: string, options: LeaderOptions = {}): OnOneInstanceDecorator {
  return decorateJob('@OnOneInstance', key, options, ({ engine, declared, work }) =>
    engine.elections.runIfLeading(declared.key, work, declared.site),
  );
}
