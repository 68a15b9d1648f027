import Module from 'node:module';
import type { Adapter, Use } from './hooks/adapter.js';
import { ADAPTERS } from './adapters/index.js';
import { tryToCover } from './hooks/gaps.js';
import { intercept } from './hooks/intercept.js';
import { wrapTransactions } from './hooks/wrap.js';

const met = new WeakSet<object>();

/** Wraps all that a client needs, and gives whether its transactions could be wrapped. */
export function cover(adapter: Adapter<unknown>, client: object): boolean {
  const { library } = adapter;
  met.add(client);
  tryToCover(library, 'replicas', () => adapter.readFromPrimary?.(client));
  tryToCover(library, 'snapshots', () => adapter.watchMysql?.(client));
  return tryToCover(library, 'transactions', () => {
    adapter.prepare?.(client);
    wrapTransactions(adapter, adapter.runnerOf(client));
  });
}

/**
 * Has each client of the libraries that the process has loaded covered when it is first used, and
 * gives their adapters. It loads nothing itself.
 */
export function coverLoaded(): Adapter<unknown>[] {
  const { cache } = Module.createRequire(process.execPath);
  const files = Object.keys(cache).map((file) => ({ file, path: file.replaceAll('\\', '/') }));
  return ADAPTERS.filter((adapter) => {
    const { loaded } = adapter;
    const uses = files
      .filter(({ path }) => loaded?.file.test(path))
      .flatMap(({ file }) => loaded?.uses(cache[file]?.exports ?? {}) ?? []);
    return uses.filter((use) => coverAt(use, adapter)).length > 0;
  });
}

function coverAt(use: Use<unknown>, adapter: Adapter<unknown>): boolean {
  const { prototype, method: name } = use;
  const methods = prototype as Record<string, (...args: unknown[]) => unknown> | undefined;
  if (typeof methods?.[name] !== 'function') return false;
  intercept(methods, name, 'first-use', (method, self, args) => {
    const client = (use.clientOf ? use.clientOf(self as never) : self) as object | undefined;
    if (!client || met.has(client)) return method.apply(self, args);
    cover(adapter, client);
    // This very method may have been wrapped just now.
    return methods[name]?.apply(self, args);
  });
  return true;
}
