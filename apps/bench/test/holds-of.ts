import { HoldLog, type Hold } from '../src/harness/hold-log.js';

export function holdsOf(...holds: Partial<Hold>[]) {
  const log = new HoldLog();
  for (const hold of holds) log.add({ key: 0, asked: 0, entered: 0, left: 0, ...hold });
  return log.take();
}
