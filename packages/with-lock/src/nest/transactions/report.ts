// Not the global one, which fake timers replace.
import { performance } from 'node:perf_hooks';
import { atMost } from '../../common/at-most.js';
import { fencedDrivers } from '../../lock/fencing/drivers.js';
import { logger } from '../common/logger.js';
import type { Adapter } from './hooks/adapter.js';
import { probeFence, probeTransaction, type Fencing } from './hooks/probes.js';
import { warnUncovered } from './hooks/uncovered.js';

export interface FoundClient {
  readonly adapter: Adapter<unknown>;
  readonly client: object;
  /** Where it was found, such as the name of its provider. */
  readonly foundAt: string;
  readonly isWrapped: boolean;
}

interface ProbeResult {
  readonly found: FoundClient;
  keepsLocks: boolean;
  fencing: Fencing | 'no answer' | undefined;
}

/**
 * The boot waits for the probes until the process has been idle for this long. A probe reaches a
 * fenced driver with no I/O, however slow the machine is. So only an unfenced client can run out of
 * time.
 */
const LONGEST_IDLE_TIME = 500;
const POLL_INTERVAL = 50;

const FENCING_TEXTS = {
  fenced: 'fenced',
  'not fenced': 'not fenced',
  'not reached': 'not seen to be fenced, since a statement failed',
  'no answer': 'not seen to be fenced, since a statement has no answer yet',
  'no context': 'its fence is off',
};

/**
 * Probes each client, and logs in one line what is covered. Throws if one drops the async context,
 * without which the fence can't work.
 */
export async function reportOn(
  clients: readonly FoundClient[],
  loaded: readonly Adapter<unknown>[],
  wraps: boolean,
): Promise<void> {
  const results = await probeAll(clients.filter(({ adapter }) => 'runTransaction' in adapter));
  const unseen = loaded.filter((one) => !clients.some(({ adapter }) => adapter === one));
  logger.log(lineOf(results, unseen, wraps));
  const contextless = results.find(({ fencing }) => fencing === 'no context');
  if (contextless) throw new Error(withoutContext(contextless.found));
  if (fencedDrivers.isInUse) warnIfUnused(results);
}

/** For a client that is bound after the boot. It is too late to fail the boot, so this logs an error. */
export async function reportOnLate(found: FoundClient): Promise<void> {
  const [result] = await probeAll([found]);
  if (result) logger.log(`Databases: ${describe(result)}.`);
  if (result?.fencing === 'no context') logger.error(withoutContext(found));
}

async function probeAll(clients: readonly FoundClient[]): Promise<ProbeResult[]> {
  let isOver = false;
  const results = clients.map((found): ProbeResult => ({
    found,
    keepsLocks: false,
    fencing: found.adapter.query && 'no answer',
  }));
  const probes = results.map(async (result) => {
    const { adapter, client, isWrapped } = result.found;
    result.keepsLocks = isWrapped && (await probeTransaction(adapter, client));
    if (isWrapped && !result.keepsLocks)
      warnUncovered(adapter.library, 'transactions', 'a transaction went past the wrapped method');
    if (!adapter.query) return;
    result.fencing = fencedDrivers.isInUse ? await probeFence(adapter, client) : 'not fenced';
    if (isOver && result.fencing === 'no context') logger.error(withoutContext(result.found));
  });
  const ended = Promise.all(probes);
  const since = performance.eventLoopUtilization();
  while (!isOver)
    isOver =
      (await atMost(POLL_INTERVAL, ended)) !== undefined ||
      performance.eventLoopUtilization(since).idle >= LONGEST_IDLE_TIME;
  return results;
}

function lineOf(
  results: readonly ProbeResult[],
  unseen: readonly Adapter<unknown>[],
  wraps: boolean,
): string {
  const parts = [
    ...results.map(describe),
    ...unseen.map(
      ({ library }) => `${library} is loaded, and its clients are covered as they are used`,
    ),
  ];
  if (results.length === 0)
    parts.unshift(
      'no ORM client was found. Pass one that is no provider to RedisLockService.bind()',
    );
  return `Databases${wraps ? '' : ', with transactions: false'}: ${parts.join('; ')}.`;
}

function describe({ found, keepsLocks: keeps, fencing }: ProbeResult): string {
  const transactions = `transactions ${keeps ? 'keep' : 'do not keep'} their locks`;
  return `${nameOf(found)}: ${transactions}${fencing ? `, ${FENCING_TEXTS[fencing]}` : ''}`;
}

function nameOf({ adapter, foundAt }: FoundClient): string {
  return `${adapter.library} (${foundAt})`;
}

function withoutContext(found: FoundClient): string {
  const advice =
    found.adapter.contextAdvice ??
    'Something between them, such as a queue, drops that. Have it keep the context, with AsyncResource.bind().';
  return (
    `The fence can't check the writes of ${nameOf(found)}: its statements reach the fenced driver without their async context. ` +
    `${advice} To run with no fence, give it plain pg.`
  );
}

/** An app with ORM clients most likely meant the driver for one of them, so a bare pool is not enough. */
function warnIfUnused(results: readonly ProbeResult[]): void {
  const orms = results.filter(({ fencing }) => fencing !== undefined);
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
