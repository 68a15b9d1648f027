import { seconds } from '../clock.js';
import type { History } from '../history/history.js';
import { JOB, PREFIX } from '../settings.js';
import type { Finding } from './finding.js';

const HELPER_PREFIX = `${PREFIX}\0`;
const TICK_PREFIX = `${PREFIX}${JOB.key}@`;
const HELPER_LIFE = 60_000;

/**
 * A lease after the last call, Redis has only its lease backups and member lists, and helper
 * keys and ticks that expire. Each process then exits.
 */
export function nothingLeft({ leftovers, exits }: History): Finding[] {
  const inRedis = leftovers
    .filter(({ redisKey, expiresIn }) => (expiresIn ?? Infinity) > lifeOf(redisKey))
    .map(({ redisKey, expiresIn, at }) => ({
      at,
      text: `${JSON.stringify(redisKey)} stays for ${expiresIn === null ? 'ever' : seconds(expiresIn)}`,
    }));
  const processes = exits
    .filter(({ how }) => how === 'would not exit')
    .map(({ process, at }) => ({ at, text: `${process} did not exit after it was closed` }));
  return [...inRedis, ...processes];
}

function lifeOf(redisKey: string): number {
  if (redisKey.startsWith(TICK_PREFIX)) return HELPER_LIFE;
  if (!redisKey.startsWith(HELPER_PREFIX)) return 0;
  return /(ledger|roll)$/.test(redisKey) ? Infinity : HELPER_LIFE;
}
