import { COMPARISONS } from './comparisons.js';
import { fence } from './fence.js';
import { maintenance } from './maintenance.js';
import { quietFleet } from './quiet-fleet.js';
import { route } from './route.js';
import { steady } from './steady.js';
import { transactions } from './transactions.js';
import { waitingApps } from './waiting.js';
import type { Workload } from './workload.js';

export const WORKLOADS: readonly Workload[] = [
  ...COMPARISONS,
  route,
  steady,
  transactions,
  fence,
  waitingApps,
  maintenance,
  quietFleet,
];
