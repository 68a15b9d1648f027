import { describe } from '@jest/globals';
import { IS_MATRIX } from '../support/matrix.js';
import { RedisStage } from '../support/redis-stage.js';
import type { Topology } from '../support/topologies.js';
import { cluster, sentinel, single } from '../support/topologies.js';
import { disturbances } from './suite/disturbances.js';
import { outages } from './suite/outages.js';
import { unclearAnswers } from './suite/unclear-answers.js';
import { usersClient } from './suite/users-client.js';

const password = 'a-secret-of-the-test';

describe.each<[string, () => Promise<Topology>]>([
  ['a single Redis', () => single({ password })],
  ['a Sentinel set', () => sentinel({ password, replicas: 0 })],
  ['a Cluster', () => cluster({ password, replicas: 0 })],
])('on %s', (where, start) => {
  const stage = new RedisStage(start);
  // The operations deal with these in the same way on every topology.
  if (IS_MATRIX || where === 'a single Redis')
    describe('unclear answers', () => unclearAnswers(stage));
  describe('outages', () => outages(stage));
  describe('disturbances', () => disturbances(stage));
  describe("the user's client", () => usersClient(stage));
});
