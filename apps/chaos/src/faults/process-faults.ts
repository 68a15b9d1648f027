import { setTimeout as sleep } from 'node:timers/promises';
import { startProxies } from '@app/dev-servers';
import { openLock } from '../worker/our-lock.js';
import type { Strike } from './strike.js';

const HOUR = 3_600_000;
const VISITORS = [{ ttl: HOUR }, { ttl: HOUR, restartGrace: HOUR }, { restartGrace: 3_000 }];

export async function kill({ holder }: Strike): Promise<void> {
  await holder.kill();
  await holder.start();
}

export async function freeze({ holder, lasts }: Strike): Promise<void> {
  holder.freeze();
  await sleep(lasts);
  holder.thaw();
}

/** An app with settings of its own comes, takes a lock, and is closed. */
export async function visit({ stage, lasts, random }: Strike): Promise<void> {
  const { settings, topology } = stage;
  if (settings.lock !== 'ours') return;
  const network = await startProxies([...topology.servers, ...topology.sentinels]);
  try {
    const lock = await openLock(
      { route: topology.routeThrough(network), settings },
      random.pick(VISITORS),
    );
    const job = { keys: ['visit'], wait: settings.ttl, work: lasts };
    await lock.run(job, () => sleep(lasts)).finally(() => lock.close());
  } finally {
    await network.stop();
  }
}
