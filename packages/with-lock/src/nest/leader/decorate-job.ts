import type { LockEngine } from '../../lock/engine.js';
import { decorateMethod, returnsObservable } from '../decorator/decorate-method.js';
import { engineOf } from '../decorator/engine-link.js';
import { linkClass } from '../decorator/locked-method.js';
import { asReplacementOf, type Method } from '../decorator/wrapper.js';
import type { OncePerTickOptions } from '../options/options.js';
import { declareLeader, readDeclaration, type DeclaredLeader } from './leader-methods.js';

/** One call of the decorated method. */
export interface JobCall {
  readonly engine: LockEngine;
  readonly declared: DeclaredLeader;
  readonly instance: object;
  readonly method: string | symbol;
  readonly work: () => unknown;
}

/** Makes a decorator for a method that every instance calls. `run` decides whether this one does the work. */
export function decorateJob(
  decorator: '@OnOneInstance' | '@OncePerTick',
  key: unknown,
  options: OncePerTickOptions,
  run: (call: JobCall) => Promise<unknown>,
): MethodDecorator {
  return decorateMethod(decorator, (prototype, method, descriptor, caller) => {
    if (returnsObservable(prototype, method)) {
      throw new TypeError('Its Observable would run outside the lock. Make it an async method.');
    }
    const declared = readDeclaration(decorator, key, options, caller);
    const body = descriptor.value as Method;
    declareLeader(prototype, method, declared);
    linkClass(prototype);
    descriptor.value = asReplacementOf(body, async function (this: unknown, ...args: unknown[]) {
      const engine = await engineOf(this, `${caller} has ${decorator}`);
      const work = (): unknown => body.apply(this, args);
      return run({ engine, declared, instance: this as object, method, work });
    });
  });
}
