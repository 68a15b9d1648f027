import { prototypesOf } from '../../common/discovery.js';

export type Method = (this: unknown, ...args: unknown[]) => unknown;

/**
 * Has `around` stand in for a method, on the object or prototype that declares it. A class is shared
 * by all apps in the process, so this is done once for each purpose. Throws if the method is not there.
 */
export function intercept<Self extends object>(
  object: Self,
  name: string,
  purpose: string,
  around: (method: Method, self: Self, args: unknown[]) => unknown,
): void {
  const owner = [object, ...prototypesOf(object)].find((one) => Object.hasOwn(one, name));
  const methods = owner as Record<string, Method>;
  const method = methods?.[name];
  if (typeof method !== 'function') throw new TypeError(`its method ${name} was not found`);
  const marker = Symbol.for(`nestjs-with-lock:${purpose}`);
  if (Reflect.get(method, marker) === true) return;
  // A Proxy keeps all that can be seen of the method, such as its name and that it is async.
  methods[name] = new Proxy(method, {
    get: (target, key) => key === marker || Reflect.get(target, key),
    apply: around,
  });
}
