import type { Random } from '../random.js';
import type { Stage } from '../stage/stage.js';
import type { Worker } from '../stage/worker.js';

/** A fault at the moment that it strikes. */
export interface Strike {
  readonly stage: Stage;
  /** It has the key. */
  readonly holder: Worker;
  readonly redisKey: string;
  readonly lasts: number;
  /** For the fault's own choices. */
  readonly random: Random;
}

/** Resolves when the fault is healed. */
export type Inflict = (strike: Strike) => Promise<void>;
