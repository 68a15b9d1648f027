// Not the global one, which fake timers replace.
import { performance } from 'node:perf_hooks';
import { atMost } from '../../common/at-most.js';
import { fencedDrivers } from '../../lock/fencing/drivers.js';
import { logger } from '../common/logger.js';
import type { Adapter } from './hooks/adapter.js';
import { warnOfGap } from './hooks/gaps.js';
import { findFencing, keepsLocks, type Fencing } from './hooks/trials.js';

export interface Found {
  readonly adapter: Adapter<unknown>;
  readonly client: object;
  /** Where it was found, such as the name of its provider. */
  readonly place: string;
  readonly isWrapped: boolean;
}

interface Finding {
  readonly found: Found;
  keepsLocks: boolean;
  fencing: Fencing | 'no answer' | undefined;
}

/**
 * How long the process may sit idle while the trials run. A client reaches a fenced driver with no
 * I/O, however slow the machine is, so only a client without one can take longer.
 */
const IDLE_PATIENCE = 500;
const LOOK_INTERVAL = 50;

const FENCINGS = {
  fenced: 'fenced',
  'not fenced': 'not fenced',
  'not reached': 'not seen to be fenced, since a statement failed',
  'no answer': 'not seen to be fenced, since a statement has no answer yet',
  'no context': 'its fence is off',
};

/**
 * Tries each client, and says in one line what is covered. Throws if one defeats the fence.
 *
 * @param loaded The libraries whose other clients are covered when they are first used.
 */
export async function reportOn(
  clients: readonly Found[],
  loaded: readonly Adapter<unknown>[],
  wraps: boolean,
): Promise<void> {
  const findings = await tryAll(clients.filter(({ adapter }) => 'transact' in adapter));
  const unseen = loaded.filter((one) => !clients.some(({ adapter }) => adapter === one));
  logger.log(lineOf(findings, unseen, wraps));
  const blind = findings.find(({ fencing }) => fencing === 'no context');
  if (blind) throw new Error(withoutContext(blind.found));
  if (fencedDrivers.isInUse) warnIfUnused(findings);
}

/** For a client that is bound after the boot, which nothing can stop any longer. */
export async function reportOnLate(found: Found): Promise<void> {
  const [finding] = await tryAll([found]);
  if (finding) logger.log(`Databases: ${describe(finding)}.`);
  if (finding?.fencing === 'no context') logger.error(withoutContext(found));
}

async function tryAll(clients: readonly Found[]): Promise<Finding[]> {
  let isOver = false;
  const findings = clients.map((found): Finding => ({
    found,
    keepsLocks: false,
    fencing: found.adapter.query && 'no answer',
  }));
  const trials = findings.map(async (finding) => {
    const { adapter, client, isWrapped } = finding.found;
    finding.keepsLocks = isWrapped && (await keepsLocks(adapter, client));
    if (isWrapped && !finding.keepsLocks)
      warnOfGap(adapter.library, 'transactions', 'a transaction went past the wrapped method');
    if (!adapter.query) return;
    finding.fencing = fencedDrivers.isInUse ? await findFencing(adapter, client) : 'not fenced';
    if (isOver && finding.fencing === 'no context') logger.error(withoutContext(finding.found));
  });
  const ended = Promise.all(trials);
  const since = performance.eventLoopUtilization();
  while (!isOver)
    isOver =
      (await atMost(LOOK_INTERVAL, ended)) !== undefined ||
      performance.eventLoopUtilization(since).idle >= IDLE_PATIENCE;
  return findings;
}

function lineOf(
  findings: readonly Finding[],
  unseen: readonly Adapter<unknown>[],
  wraps: boolean,
): string {
  const parts = [
    ...findings.map(describe),
    ...unseen.map(
      ({ library }) => `${library} is loaded, and its clients are covered as they are used`,
    ),
  ];
  if (findings.length === 0)
    parts.unshift(
      'no ORM client was found. Pass one that is no provider to RedisLockService.bind()',
    );
  return `Databases${wraps ? '' : ', with transactions: false'}: ${parts.join('; ')}.`;
}

function describe({ found, keepsLocks: keeps, fencing }: Finding): string {
  const transactions = `transactions ${keeps ? 'keep' : 'do not keep'} their locks`;
  return `${nameOf(found)}: ${transactions}${fencing ? `, ${FENCINGS[fencing]}` : ''}`;
}

function nameOf({ adapter, place }: Found): string {
  return `${adapter.library} (${place})`;
}

function withoutContext(found: Found): string {
  const cure =
    found.adapter.contextCure ??
    'Something between them, such as a queue, drops that. Have it keep the context, with AsyncResource.bind().';
  return (
    `The fence can't check the writes of ${nameOf(found)}: its statements reach the fenced driver without their async context. ` +
    `${cure} To run with no fence, give it plain pg.`
  );
}

/** An app that has ORM clients most likely meant the driver for one of them, though it may have made a pool. */
function warnIfUnused(findings: readonly Finding[]): void {
  const orms = findings.filter(({ fencing }) => fencing !== undefined);
  const isUsed =
    orms.length > 0 ? orms.some(({ fencing }) => fencing === 'fenced') : fencedDrivers.hasClients;
  if (isUsed) return;
  const names = orms.map(({ found }) => nameOf(found)).join(', ');
  logger.warn(
    `fenced() was called, but no client was seen to use its driver${names && `, so the writes of ${names} are not fenced`}. ` +
      'An ORM may ignore a driver or a pool that is passed in the wrong form: Drizzle takes { client: pool }, ' +
      'Sequelize 7 pgModule, and MikroORM 7 driverOptions: { Client }.',
  );
}
