import { context, type Frame } from '../../lock/call/context.js';
import type { Origin } from '../checks/origin.js';
import type { Pg } from '../pg-shapes.js';
import type { TableName } from '../table.js';

/** What one call of `fenced()` was given. */
export interface Driver {
  readonly pg: Pg;
  readonly table: TableName;
}

/** How a pool tells its client where a query was made. It is set only while the pool hands that query over. */
export const handedOver: { origin: Origin | undefined } = { origin: undefined };

/** Runs code beneath the locks of that frame and no others. Other async stores stay as they are. */
export function inFrame<T>(frame: Frame | undefined, run: () => T): T {
  return context.getStore() === frame ? run() : context.run(frame as Frame, run);
}
