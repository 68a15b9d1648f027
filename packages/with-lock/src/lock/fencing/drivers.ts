import { context, type LockContext } from '../scope/context.js';

/** One statement that is sent only to see whether a fenced driver gets it, and in which async context. */
export interface FenceProbe extends LockContext {
  readonly sql: string;
  reachedDriver(how: 'in its context' | 'without its context'): void;
}

interface FencedDrivers {
  /** Whether the process has called `fenced()`. */
  isInUse: boolean;
  /** Whether it has made a pool or a client of such a driver. */
  hasClients: boolean;
  /** The probes that have no result yet. */
  readonly probes: Set<FenceProbe>;
}

// An app can load the ESM and the CommonJS build at once, and both must see the same drivers.
const DRIVERS = Symbol.for('nestjs-with-lock:fence');
const shared = globalThis as { [DRIVERS]?: FencedDrivers };

/** What the rest of the library knows of the fenced drivers, with no import of their entry point. */
export const fencedDrivers: FencedDrivers = (shared[DRIVERS] ??= {
  isInUse: false,
  hasClients: false,
  probes: new Set(),
});

/**
 * A fenced driver calls this as soon as it is asked for a connection or is given a query, so that a
 * probe has its answer even if the database is away.
 */
export function answerProbes(query?: unknown): void {
  if (fencedDrivers.probes.size === 0) return;
  const current = context.getStore();
  const text = typeof query === 'string' ? query : (query as { text?: unknown } | undefined)?.text;
  for (const probe of fencedDrivers.probes) {
    if (probe === current) probe.reachedDriver('in its context');
    else if (typeof text === 'string' && text.includes(probe.sql))
      probe.reachedDriver('without its context');
  }
}
