import { quote } from '../common/text.js';
import { forceReleaseLock, inspectLock, listLocks } from '../lock/operator.js';
import type { LockInfo } from '../lock/store/admin.js';
import type { LockReport } from '../redis/lock-report.js';
import type { RedisSession } from '../redis/redis-store.js';
import { toJson } from './common/escaping.js';
import { EXIT } from './common/exit.js';
import type { Invocation } from './common/invocation.js';
import { printNote, print } from './common/output.js';
import { toTable } from './table.js';

/** How many locks are in memory at once. A longer list is printed as several tables. */
const PAGE_SIZE = 10_000;
/** How long to wait for a holder's answer. It is short, since a dead holder always uses all of it. */
const HOLDERS_SHARE_OF_TIMEOUT = 0.2;

const NOTES = {
  silent:
    'NO ANSWER: that process is frozen, dead or cut off, or its release is older than 0.4, which does not answer.',
  unasked: 'Holders were not asked, since this user or server carries no messages. See check.',
};

/** The commands that only look at locks or free them. Each gives its exit code. */
export const LOCK_COMMANDS = { list, show, release };

async function list(invocation: Invocation, session: RedisSession): Promise<number> {
  const { subject, prefix, json } = invocation;
  const notes = new Set<string>();
  let first = true;
  for await (const locks of inPages(listLocks(session.admin, subject))) {
    const page = await askHolders(locks, invocation, session);
    for (const line of notesOn(page)) notes.add(line);
    const text = json
      ? `${first ? '[' : ','}\n${page.map(toJson).join(',\n')}`
      : `${first ? '' : '\n'}${toTable(page)}`;
    if (!(await print(text))) return EXIT.done;
    first = false;
  }
  if (json) await print(first ? '[]\n' : '\n]\n');
  else if (first) printNote(`No held lock matches ${under(prefix, subject)}.`);
  else notes.forEach((line) => printNote(line));
  return EXIT.done;
}

async function show(invocation: Invocation, session: RedisSession): Promise<number> {
  const lock = await inspectLock(session.admin, invocation.subject);
  const reports = await askHolders(lock ? [lock] : [], invocation, session);
  if (invocation.json) await print(`${toJson(reports[0] ?? null)}\n`);
  else if (lock && (await print(toTable(reports))))
    notesOn(reports).forEach((line) => printNote(line));
  return lock ? EXIT.done : notHeld(invocation);
}

async function release(invocation: Invocation, session: RedisSession): Promise<number> {
  const key = invocation.subject;
  const released = await forceReleaseLock(session.admin, key);
  if (invocation.json) await print(`${toJson({ key, released })}\n`);
  else if (released) await print(`Released ${quote(key)}.\n`);
  return released ? EXIT.done : notHeld(invocation);
}

function askHolders(
  locks: readonly LockInfo[],
  { timeout }: Invocation,
  { admin }: RedisSession,
): Promise<LockReport[]> {
  return admin.report(locks, timeout * HOLDERS_SHARE_OF_TIMEOUT);
}

/** The footnotes for holders that use this library, and that gave no answer or were not asked. */
function notesOn(locks: readonly LockReport[]): string[] {
  const ours = locks.flatMap(({ holders }) => holders).filter(({ holder }) => holder !== 'unknown');
  return Object.entries(NOTES)
    .filter(([status]) => ours.some((holder) => holder.status === status))
    .map(([, line]) => line);
}

function notHeld({ subject, prefix, json }: Invocation): number {
  const hint = /^"|\\/.test(subject) ? ' For a key that is shown escaped, use --escaped.' : '';
  if (!json) printNote(`Nobody holds ${under(prefix, subject)}.${hint}`);
  return EXIT.notHeld;
}

/** Names the prefix too, since a wrong one is the usual reason for finding nothing. */
function under(prefix: string, subject: string): string {
  return `${quote(subject)} under the prefix ${quote(prefix)}`;
}

async function* inPages<T>(items: AsyncIterable<T>): AsyncIterable<T[]> {
  let page: T[] = [];
  for await (const item of items) {
    if (page.push(item) < PAGE_SIZE) continue;
    yield page;
    page = [];
  }
  if (page.length > 0) yield page;
}
