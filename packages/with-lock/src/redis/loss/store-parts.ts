import type { Layout } from '../format/layout.js';
import type { Dispatcher } from '../requests/dispatcher.js';
import type { Topology } from '../servers/topology.js';

/** The parts of the `Supervisor` that this folder works with. */
export interface StoreParts {
  readonly settings: { readonly redisTimeout: number };
  readonly layout: Layout;
  readonly topology: Topology;
  readonly dispatcher: Dispatcher;
}
