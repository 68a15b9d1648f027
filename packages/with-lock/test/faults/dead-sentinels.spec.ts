import type { RedisServer } from '@app/dev-servers';
import { startReplica, waitFor } from '@app/dev-servers';
import { describe, expect, it } from '@jest/globals';
import { times, unavailability } from '../support/observe.js';
import { RedisStage } from '../support/redis-stage.js';
import { sentinel } from '../support/topologies.js';

describe('four replicas and four Sentinels that have joined and gone, as pods do', () => {
  const stage = new RedisStage(() => sentinel({ replicas: 1 }));

  it('stop no grant once their ports refuse, and while they are only silent the error names the cure', async () => {
    const { set } = stage.topology;
    const primary = await set.primary();
    const replicas = await Promise.all(times(4, () => startReplica(primary)));
    const pods: RedisServer[] = [
      ...replicas,
      ...(await Promise.all(times(4, () => set.addSentinel()))),
    ];
    stage.afterTest(() => Promise.all(pods.map((pod) => pod.stop())));
    const known = async () =>
      String(await set.sentinels[0]!.call('SENTINEL', 'MASTER', set.options.name));
    await waitFor(
      async () => (await known()).includes('num-slaves,5,num-other-sentinels,6'),
      'all to be listed',
    );
    const locks = await stage.app();

    for (const pod of pods) pod.freeze();
    const namesCure = async () =>
      (await unavailability(locks.withLock('key', () => {}, { wait: 0 }))).includes(
        'SENTINEL RESET',
      );
    await waitFor(namesCure, 'an error that names the cure');

    await Promise.all(pods.map((pod) => pod.kill()));
    expect(await locks.withLock('key', () => 'granted')).toBe('granted');
  });
});
