import { Random, type Range } from '../random.js';
import { CHANCE_OF_TRANSACTION, LONG_TTL, type Settings, WORKER_COUNT } from '../settings.js';
import { FAULTS } from './catalog.js';
import type { FaultName } from './names.js';

/** In leases. Long enough for a strike to land on either side of the first renewal. */
const LEAD: Range = [0, 0.45];
const CHANCE_OF_LONG_TTL = 1 / 3;
const CLASSIC_FREEZE = 1.5;

/** `worker` takes `key`. After `lead` the fault strikes, and the holder `works` on. */
export interface Plan {
  readonly name: FaultName;
  readonly worker: number;
  readonly key: string;
  readonly holderTtl: number;
  readonly inTransaction: boolean;
  readonly lead: number;
  readonly works: number;
  readonly lasts: number;
  /** For the fault's own choices. */
  readonly seed: string;
}

/** Rounds in which each fault strikes once, in shuffled order. One round if there's no duration. */
export function* schedule(settings: Settings): Generator<Plan> {
  const { seed, faults, keys, ttl, classic, duration } = settings;
  const random = new Random(`${seed}/schedule`);
  do {
    for (const name of random.shuffle(faults)) {
      const { works, lasts = [0, 0] } = FAULTS[name];
      yield {
        name,
        worker: random.below(WORKER_COUNT),
        key: random.pick(keys),
        holderTtl: !classic && random.chance(CHANCE_OF_LONG_TTL) ? LONG_TTL * ttl : ttl,
        inTransaction: !classic && random.chance(CHANCE_OF_TRANSACTION),
        lead: classic ? 0 : ttl * random.between(LEAD),
        works: ttl * random.between(works),
        lasts: ttl * (classic ? CLASSIC_FREEZE : random.between(lasts)),
        seed: String(random.next()),
      };
    }
  } while (duration > 0);
}
