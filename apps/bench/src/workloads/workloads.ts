import { COMPARISONS } from './comparisons.js';
import { fence, fenceTable } from './fence.js';
import { crowdedKey } from './crowded-key.js';
import { growth } from './growth.js';
import { leader } from './leader.js';
import { maintenance, reshard, roll } from './maintenance.js';
import { million } from './million.js';
import { quietFleet } from './quiet-fleet.js';
import { route } from './route.js';
import { sample } from './sample.js';
import { steady } from './steady.js';
import { transactions } from './transactions.js';
import { waitingApps, waitingKeys } from './waiting.js';
import type { Workload } from './workload.js';

export const WORKLOADS: readonly Workload[] = [
  ...COMPARISONS,
  crowdedKey,
  leader,
  waitingApps,
  waitingKeys,
  maintenance,
  quietFleet,
  reshard,
  roll,
  steady,
  growth,
  million,
  transactions,
  route,
  sample,
  fence,
  fenceTable,
];
