import { RedisStage } from '../support/redis-stage.js';
import { single } from '../support/topologies.js';
import { describeContract } from './suite/contract.js';

describeContract(new RedisStage(single), 'single');
