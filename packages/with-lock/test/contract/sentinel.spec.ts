import { RedisStage } from '../support/redis-stage.js';
import { sentinel } from '../support/topologies.js';
import { describeContract } from './suite/contract.js';

describeContract(new RedisStage(sentinel), 'sentinel');
