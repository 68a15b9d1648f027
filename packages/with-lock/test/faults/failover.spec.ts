import { describe } from '@jest/globals';
import { RedisStage } from '../support/redis-stage.js';
import { cluster, sentinel } from '../support/topologies.js';
import { failovers } from './suite/failovers.js';

describe('a Sentinel failover', () => {
  const stage = new RedisStage(() => sentinel({ replicas: 1 }));
  failovers(stage, (mode) => stage.topology.set.failover(mode));
});

describe('a Cluster failover', () => {
  const stage = new RedisStage(() => cluster({ replicas: 1 }));
  failovers(stage, (mode) => stage.topology.set.failover(`${stage.prefix}key`, mode));
});
