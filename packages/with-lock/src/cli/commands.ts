import { forceReleaseLock, inspectLock, listLocks } from '../lock/operator.js';
import type { StoreSession } from '../lock/store.js';
import { quote } from '../text.js';
import { EXIT } from './exit.js';
import type { Invocation } from './invocation.js';
import { toJson } from './notation.js';
import { note, print } from './output.js';
import { toTable } from './table.js';

/** How many locks are in memory at once. A longer list is printed as several tables. */
const PAGE_SIZE = 10_000;

/** The commands that only look at locks or free them. Each gives its exit code. */
export const OPERATIONS = { list, show, release };

async function list({ subject, prefix, json }: Invocation, session: StoreSession): Promise<number> {
  let first = true;
  for await (const page of inPages(listLocks(session, subject))) {
    const text = json
      ? `${first ? '[' : ','}\n${page.map(toJson).join(',\n')}`
      : `${first ? '' : '\n'}${toTable(page)}`;
    if (!(await print(text))) return EXIT.done;
    first = false;
  }
  if (json) await print(first ? '[]\n' : '\n]\n');
  else if (first) note(`No held lock matches ${under(prefix, subject)}.`);
  return EXIT.done;
}

async function show(invocation: Invocation, session: StoreSession): Promise<number> {
  const lock = await inspectLock(session, invocation.subject);
  if (invocation.json) await print(`${toJson(lock)}\n`);
  else if (lock) await print(toTable([lock]));
  return lock ? EXIT.done : notHeld(invocation);
}

async function release(invocation: Invocation, session: StoreSession): Promise<number> {
  const key = invocation.subject;
  const released = await forceReleaseLock(session, key);
  if (invocation.json) await print(`${toJson({ key, released })}\n`);
  else if (released) await print(`Released ${quote(key)}.\n`);
  return released ? EXIT.done : notHeld(invocation);
}

function notHeld({ subject, prefix, json }: Invocation): number {
  const hint = /^"|\\/.test(subject) ? ' For a key that is shown escaped, use --escaped.' : '';
  if (!json) note(`Nobody holds ${under(prefix, subject)}.${hint}`);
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
