// Apps that are on the member list now and then, and whose calls are not judged. What they
// do to the workers is.
import { setTimeout as sleep } from 'node:timers/promises';
import { Random, type Range } from '../random.js';
import { openLock } from './our-lock.js';
import type { Briefing } from './protocol.js';

const APPS = 4;
/** In leases. With the default lease, half of the rests are long enough for an app to fall idle. */
const REST: Range = [0, 9];
const CHANCE_OF_CLOSING = 1 / 3;

const briefing = JSON.parse(process.argv[2]!) as Pick<Briefing, 'route' | 'settings'>;
const { seed, ttl } = briefing.settings;
const end = new AbortController();
process.once('SIGTERM', () => end.abort());

async function live(name: string): Promise<void> {
  const { signal } = end;
  const random = new Random(`${seed}/${name}`);
  while (!signal.aborted) {
    const lock = await openLock(briefing, { ttl, restartGrace: ttl });
    do {
      await lock.run({ keys: [name], wait: ttl, work: 0 }, async () => {}).catch(() => undefined);
      await sleep(ttl * random.between(REST), undefined, { signal }).catch(() => undefined);
    } while (!signal.aborted && !random.chance(CHANCE_OF_CLOSING));
    await lock.close();
  }
}

await Promise.all(Array.from({ length: APPS }, (_, app) => live(`bystander:${app}`)));
