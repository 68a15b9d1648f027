import { RedisStage } from '../support/redis-stage.js';
import { cluster } from '../support/topologies.js';
import { describeContract } from './suite/contract.js';

describeContract(new RedisStage(cluster), 'cluster');
