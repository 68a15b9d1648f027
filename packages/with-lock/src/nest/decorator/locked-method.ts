import { Inject, Optional } from '@nestjs/common';
import { ENGINE_LINK } from '../common/tokens.js';
import { LockInterceptor } from '../handlers/lock.interceptor.js';
import type { DeclaredLock } from './declared-lock.js';
import { isEngineLink } from './engine-link.js';
import { createWrapper, type Method, type WholeMethod, type Wrapping } from './wrapper.js';

const LOCKED_METHODS = Symbol.for('nestjs-with-lock:methods');
const INTERCEPTORS_METADATA = '__interceptors__';
const SSE_METADATA = '__sse__';

/** Methods that were declared since the last boot. Other decorators may have wrapped them too. */
const newlyDeclared = new Set<LockedMethod>();

/**
 * A method with one `@WithLock` or more. Each wraps it at once, so that it is never unlocked.
 *
 * A decorator above `@WithLock`, such as `@Transactional()`, then wraps our wrapper, and would commit
 * after the release. So before its first use such a method is wrapped once more. The outermost
 * wrapper takes every lock, and those further in only call through.
 */
export class LockedMethod implements WholeMethod {
  private outermost: { readonly wrapping: Wrapping; readonly wrapper: Method } | undefined;

  private constructor(
    private readonly prototype: object,
    private readonly name: string | symbol,
  ) {}

  static of(prototype: object, name: string | symbol): LockedMethod {
    const methods = linkClass(prototype);
    const method = methods.get(name) ?? new LockedMethod(prototype, name);
    methods.set(name, method);
    return method;
  }

  add(method: Method, lock: DeclaredLock, observable: boolean): Method {
    if (this.locks.some((inner) => lock.shutsOut(inner))) {
      throw new TypeError(
        'Another @WithLock on it names the same key, so each call would wait for itself. Remove one.',
      );
    }
    newlyDeclared.add(this);
    const inner = this.outermost?.wrapping;
    const locks = [lock, ...(inner?.locks ?? [])] as const;
    const wrapper = this.wrap(method, locks, observable || inner?.observable === true);
    interceptLast(wrapper, LockInterceptor);
    return wrapper;
  }

  putLocksOutermost(): void {
    const descriptor = Object.getOwnPropertyDescriptor(this.prototype, this.name);
    if (!this.outermost || typeof descriptor?.value !== 'function') return;
    if (descriptor.value !== this.outermost.wrapper) {
      const { locks, observable } = this.outermost.wrapping;
      const value = this.wrap(descriptor.value as Method, locks, observable);
      Object.defineProperty(this.prototype, this.name, { ...descriptor, value });
    }
    // A decorator above may have dropped our interceptor. By now Nest has listed the classes that it
    // will construct, so the replacement must be an instance.
    interceptLast(this.outermost.wrapper, new LockInterceptor());
  }

  get locks(): readonly DeclaredLock[] {
    return this.outermost?.wrapping.locks ?? [];
  }

  get isSse(): boolean {
    return (
      this.outermost !== undefined && Reflect.hasMetadata(SSE_METADATA, this.outermost.wrapper)
    );
  }

  private wrap(method: Method, locks: Wrapping['locks'], observable: boolean): Method {
    const inner = this.outermost;
    // If the method is our own last wrapper, the new one replaces it. If another decorator has
    // wrapped that, it can't be taken out, so it is told to call through.
    const isStacked = inner?.wrapper === method;
    if (inner && !isStacked) inner.wrapping.superseded = true;
    const callee = isStacked ? inner.wrapping.method : method;
    const wrapping: Wrapping = {
      method: callee,
      locks,
      observable,
      whole: this,
      superseded: false,
    };
    const wrapper = createWrapper(wrapping, method);
    this.outermost = { wrapping, wrapper };
    return wrapper;
  }
}

/** Makes our interceptor the last, so that it is next to the handler whatever the order of the decorators. */
function interceptLast(handler: Method, fallback: LockInterceptor | typeof LockInterceptor): void {
  const bound = (Reflect.getMetadata(INTERCEPTORS_METADATA, handler) ?? []) as unknown[];
  const others = bound.filter((interceptor) => interceptor !== LockInterceptor);
  const ours = others.length < bound.length ? LockInterceptor : fallback;
  Reflect.defineMetadata(INTERCEPTORS_METADATA, [...others, ours], handler);
}

export function putLocksOutermost(): void {
  for (const method of newlyDeclared) method.putLocksOutermost();
  newlyDeclared.clear();
}

/** The locked methods that this prototype declares itself, without those that it inherits. */
export function lockedMethodsOf(prototype: object): Map<string | symbol, LockedMethod> | undefined {
  return Reflect.getOwnMetadata(LOCKED_METHODS, prototype) as ReturnType<typeof lockedMethodsOf>;
}

/** Has Nest inject its app's `EngineLink` into each instance. Gives the class's list of methods. */
export function linkClass(prototype: object): Map<string | symbol, LockedMethod> {
  const known = lockedMethodsOf(prototype);
  if (known) return known;
  Inject(ENGINE_LINK)(prototype, ENGINE_LINK);
  // Without the module a class still boots, and its locked methods say what is missing.
  Optional()(prototype, ENGINE_LINK);
  Object.defineProperty(prototype, ENGINE_LINK, {
    set(this: object, value: unknown) {
      // A testing module's `useMocker` injects a mock, which would answer in place of the method.
      if (!isEngineLink(value)) return;
      // The class of a lazy module, or of a bound object, may have been declared after the boot.
      if (newlyDeclared.size > 0) putLocksOutermost();
      Object.defineProperty(this, ENGINE_LINK, { value, writable: true, configurable: true });
    },
  });
  const methods = new Map<string | symbol, LockedMethod>();
  Reflect.defineMetadata(LOCKED_METHODS, methods, prototype);
  return methods;
}
