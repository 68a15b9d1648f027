import Module from 'node:module';
import { ADAPTERS } from './adapters/index.js';
import type { Adapter, FirstUseMethod } from './hooks/adapter.js';
import { intercept } from './hooks/intercept.js';
import { tryToCover } from './hooks/uncovered.js';
import { wrapTransactions } from './hooks/wrap.js';

const covered = new WeakSet<object>();

/** Wraps all that a client needs, and gives whether its transactions could be wrapped. */
export function cover(adapter: Adapter<unknown>, client: object): boolean {
  const { library } = adapter;
  covered.add(client);
  tryToCover(library, 'replicas', () => adapter.readFromPrimary?.(client));
  tryToCover(library, 'snapshots', () => adapter.watchMysql?.(client));
  return tryToCover(library, 'transactions', () => {
    adapter.prepare?.(client);
    wrapTransactions(adapter, adapter.runnerOf(client));
  });
}

/**
 * For each library that the process has loaded, has its clients covered at their first use. It
 * gives the adapters of those libraries, and loads nothing itself.
 */
export function coverLoaded(): Adapter<unknown>[] {
  const { cache } = Module.createRequire(process.execPath);
  const files = Object.keys(cache).map((file) => ({ file, path: file.replaceAll('\\', '/') }));
  return ADAPTERS.filter((adapter) => {
    const { firstUse } = adapter;
    const methods = files
      .filter(({ path }) => firstUse?.file.test(path))
      .flatMap(({ file }) => firstUse?.methods(cache[file]?.exports ?? {}) ?? []);
    return methods.filter((use) => coverOnCall(use, adapter)).length > 0;
  });
}

function coverOnCall(use: FirstUseMethod<unknown>, adapter: Adapter<unknown>): boolean {
  const { prototype, method: name } = use;
  const methods = prototype as Record<string, (...args: unknown[]) => unknown> | undefined;
  if (typeof methods?.[name] !== 'function') return false;
  intercept(methods, name, 'first-use', (method, self, args) => {
    const client = (use.clientOf ? use.clientOf(self as never) : self) as object | undefined;
    if (!client || covered.has(client)) return method.apply(self, args);
    cover(adapter, client);
    // Look the method up again, since `cover` may have just wrapped it.
    return methods[name]?.apply(self, args);
  });
  return true;
}
