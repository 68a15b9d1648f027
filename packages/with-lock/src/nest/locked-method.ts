import { Inject, Optional, UseInterceptors } from '@nestjs/common';
import { LockInterceptor } from './lock.interceptor.js';
import type { MethodLock } from './method-lock.js';
import { ENGINE_LINK } from './tokens.js';
import type { Method, Wrapping } from './wrapper.js';
import { createWrapper } from './wrapper.js';

const LOCKED_METHODS = Symbol.for('nestjs-with-lock:methods');
const INTERCEPTORS_METADATA = '__interceptors__';

/** Methods that a decorator above `@WithLock` may have wrapped since. */
const unsealed = new Set<LockedMethod>();

/**
 * A method with one `@WithLock` or more. It is wrapped as each is applied, so that it is never
 * unlocked. Other decorators may wrap it after that, so it is sealed before its first use: wrapped
 * once more if need be, to put the locks outside them all. The outermost wrapper takes every lock.
 */
export class LockedMethod {
  private outermost: { readonly wrapping: Wrapping; readonly wrapper: Method } | undefined;

  private constructor(
    private readonly prototype: object,
    private readonly name: string | symbol,
  ) {}

  static of(prototype: object, name: string | symbol): LockedMethod {
    const methods = lockedMethodsOf(prototype) ?? adopt(prototype);
    const method = methods.get(name) ?? new LockedMethod(prototype, name);
    methods.set(name, method);
    return method;
  }

  add(method: Method, lock: MethodLock, observable: boolean): Method {
    unsealed.add(this);
    const inner = this.outermost?.wrapping;
    return this.wrap(
      method,
      [lock, ...(inner?.locks ?? [])],
      observable || inner?.observable === true,
    );
  }

  seal(): void {
    const descriptor = Object.getOwnPropertyDescriptor(this.prototype, this.name);
    const method: unknown = descriptor?.value;
    if (!this.outermost || typeof method !== 'function' || method === this.outermost.wrapper)
      return;
    const { locks, observable } = this.outermost.wrapping;
    const value = this.wrap(method as Method, locks, observable);
    Object.defineProperty(this.prototype, this.name, { ...descriptor, value });
  }

  private wrap(method: Method, locks: Wrapping['locks'], observable: boolean): Method {
    if (this.outermost) this.outermost.wrapping.superseded = true;
    const wrapping: Wrapping = { method, locks, observable, superseded: false };
    const wrapper = createWrapper(wrapping);
    this.outermost = { wrapping, wrapper };
    const interceptors = Reflect.getMetadata(INTERCEPTORS_METADATA, wrapper) as
      unknown[] | undefined;
    if (!interceptors?.includes(LockInterceptor)) {
      UseInterceptors(LockInterceptor)(this.prototype, this.name, { value: wrapper });
    }
    return wrapper;
  }
}

export function sealLockedMethods(): void {
  for (const method of unsealed) method.seal();
  unsealed.clear();
}

/** The annotated methods that this very prototype declares. */
export function lockedMethodsOf(prototype: object): Map<string | symbol, LockedMethod> | undefined {
  return Reflect.getOwnMetadata(LOCKED_METHODS, prototype) as ReturnType<typeof lockedMethodsOf>;
}

/** Has Nest give each instance its app's link, and seals what was declared since the boot. */
function adopt(prototype: object): Map<string | symbol, LockedMethod> {
  Inject(ENGINE_LINK)(prototype, ENGINE_LINK);
  // Without the module a class still boots, and its locked methods say what is missing.
  Optional()(prototype, ENGINE_LINK);
  Object.defineProperty(prototype, ENGINE_LINK, {
    set(this: object, value: unknown) {
      if (unsealed.size > 0) sealLockedMethods();
      Object.defineProperty(this, ENGINE_LINK, { value, writable: true, configurable: true });
    },
  });
  const methods = new Map<string | symbol, LockedMethod>();
  Reflect.defineMetadata(LOCKED_METHODS, methods, prototype);
  return methods;
}
