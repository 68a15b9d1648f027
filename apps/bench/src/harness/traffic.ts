import type { TrafficResult } from '../worker/traffic.js';
import { assertExcluded } from './exclusion.js';
import { mergeHolds } from './hold-log.js';
import { sum } from './statistics.js';
import type { Team } from './team.js';

/** Runs `action` while each app of the team holds a lock, and they all make calls on free keys. */
export async function underTraffic(
  { workers }: Team,
  totalRate: number,
  action: () => Promise<void>,
): Promise<Omit<TrafficResult, 'holds'> & { longestWait: number }> {
  const callsASecond = totalRate / workers.length;
  await Promise.all(
    workers.map((worker, processIndex) =>
      worker.run('startTraffic', { processIndex, callsASecond }),
    ),
  );
  await action();
  const results = await Promise.all(workers.map((worker) => worker.run('finishTraffic')));
  const lostLocks = sum(results.map((result) => result.lostLocks));
  // A holder that was told of its loss is counted. Any other overlap is an error.
  if (lostLocks === 0)
    assertExcluded('nestjs-with-lock', mergeHolds(results.map(({ holds }) => holds)));
  const served = results.flatMap((result) => result.served);
  return {
    served,
    lostLocks,
    failedCalls: sum(results.map((result) => result.failedCalls)),
    longestWait: Math.max(...served.map(([asked, entered]) => entered - asked)),
  };
}
