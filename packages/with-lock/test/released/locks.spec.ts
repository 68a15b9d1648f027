import { describe } from '@jest/globals';
import { IS_MATRIX } from '../support/matrix.js';
import { cluster, sentinel, single } from '../support/topologies.js';
import { checkIns, eviction, restarts } from './data-loss.js';
import { emptyReplicas } from '../faults/suite/failovers.js';
import { leaders, tickets } from './leaders-and-tickets.js';
import { MixedStage } from './mixed-stage.js';
import { operating, plainLocks, waiting } from './plain-locks.js';
import { buildRelease } from './release.js';
import { sharing } from './sharing.js';

const release = buildRelease();
const evicting = () => single({ args: ['--maxmemory-policy', 'volatile-lru'] });

// Restarts come last, since a server that has just restarted makes the next test wait.
release.describe('beside the released version', () => {
  describe('on one Redis', () => {
    const stage = new MixedStage(single, release.library);
    for (const tests of [plainLocks, waiting, operating, sharing, leaders, tickets, restarts])
      tests(stage);
  });

  describe('through restarts', () => checkIns(new MixedStage(single, release.library)));

  describe('through a failover', () => {
    const stage = new MixedStage(sentinel, release.library);
    restarts(stage, async () => {
      await emptyReplicas(stage);
      await stage.topology.set.failover('crash');
    });
  });

  describe('on a Redis that may evict', () => {
    const stage = new MixedStage(evicting, release.library);
    for (const tests of [plainLocks, operating, sharing, tickets, eviction]) tests(stage);
    if (IS_MATRIX) for (const tests of [waiting, leaders, restarts]) tests(stage);
  });

  describe('on Cluster', () => {
    const stage = new MixedStage(cluster, release.library);
    if (IS_MATRIX) for (const tests of [waiting, sharing, leaders]) tests(stage);
    for (const tests of [plainLocks, operating, tickets, restarts]) tests(stage);
  });
});
