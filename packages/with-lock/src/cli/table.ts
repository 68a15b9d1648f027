import type { HolderReport, LockReport } from '../redis/lock-report.js';
import { showText } from './common/escaping.js';

interface Column {
  readonly title: string;
  readonly align: 'padStart' | 'padEnd';
  readonly cell: (holder: HolderReport, lock: LockReport) => string;
}

/** Shown where no method is known. A real name with a space is quoted, so it can't look like these. */
const IN_PLACE_OF_METHOD = {
  working: '-',
  ended: '(has ended)',
  reserved: '(no work)',
  silent: 'NO ANSWER',
  unasked: '-',
};

const COLUMNS: readonly Column[] = [
  { title: 'HOLDER', align: 'padEnd', cell: ({ holder }) => showText(holder) },
  { title: 'METHOD', align: 'padEnd', cell: showMethod },
  { title: 'HELD FOR', align: 'padStart', cell: ({ heldFor }) => showTime(heldFor) },
  { title: 'EXPIRES IN', align: 'padStart', cell: ({ expiresIn }) => showTime(expiresIn) },
  { title: 'WAITING', align: 'padStart', cell: showWaiting },
];
const TAKES: Column = { title: 'TAKES', align: 'padEnd', cell: showShare };

/**
 * One row for each holder. The key is last, so that no key, however long or wide its characters,
 * shifts a column.
 */
export function toTable(locks: readonly LockReport[]): string {
  const rows = locks
    .toSorted(byKey)
    .flatMap((lock) => lock.holders.map((holder) => ({ holder, lock })));
  const shown = locks.some(({ limit }) => limit > 1) ? [...COLUMNS, TAKES] : COLUMNS;
  const columns = shown.map(({ title, align, cell }) => {
    const cells = [title, ...rows.map(({ holder, lock }) => cell(holder, lock))];
    const width = cells.reduce((widest, text) => Math.max(widest, text.length), 0);
    return cells.map((text) => text[align](width));
  });
  const keys = ['KEY', ...rows.map(({ lock }) => showText(lock.key))];
  return keys
    .map((key, row) => `${columns.map((cells) => cells[row]).join('  ')}  ${key}\n`)
    .join('');
}

function showMethod({ method, status }: HolderReport): string {
  return method === null ? IN_PLACE_OF_METHOD[status] : showText(method);
}

function showTime(time: number | null): string {
  if (time === null) return '-';
  return time === Infinity ? 'never' : `${(time / 1000).toFixed(1)} s`;
}

/** The calls that wait in the holder's process, plus the number of other processes that wait. */
function showWaiting({ waitingCalls }: HolderReport, { waitingProcesses }: LockReport): string {
  const calls = String(waitingCalls ?? '-');
  if (waitingProcesses === 0) return calls;
  const processes = `${waitingProcesses} ${waitingProcesses === 1 ? 'process' : 'processes'}`;
  return waitingCalls === null ? processes : `${calls} + ${processes}`;
}

function showShare({ weight }: HolderReport, { mode, limit }: LockReport): string {
  return mode === 'shared' ? 'shared' : `${weight} of ${limit}`;
}

function byKey(one: LockReport, other: LockReport): number {
  return one.key < other.key ? -1 : 1;
}
