import type { LockInfo } from '../lock/store.js';
import { showText } from './notation.js';

type Row = readonly [holder: string, expiresIn: string, waiting: string, key: string];

const HEADER: Row = ['HOLDER', 'EXPIRES IN', 'WAITING', 'KEY'];

/** The key is last, so that no key, however long or wide its characters, shifts a column. */
export function toTable(locks: readonly LockInfo[]): string {
  const rows = [HEADER, ...locks.toSorted(byKey).map(toRow)];
  const widest = (column: 0 | 1 | 2): number =>
    rows.reduce((width, row) => Math.max(width, row[column].length), 0);
  const widths = [widest(0), widest(1), widest(2)] as const;
  return rows
    .map(
      ([holder, expiresIn, waiting, key]) =>
        `${holder.padEnd(widths[0])}  ${expiresIn.padStart(widths[1])}  ${waiting.padStart(widths[2])}  ${key}\n`,
    )
    .join('');
}

function toRow({ key, holder, expiresIn, waitingProcesses }: LockInfo): Row {
  const expiry = expiresIn === Infinity ? 'never' : `${(expiresIn / 1000).toFixed(1)} s`;
  return [showText(holder), expiry, String(waitingProcesses), showText(key)];
}

function byKey(one: LockInfo, other: LockInfo): number {
  return one.key < other.key ? -1 : 1;
}
