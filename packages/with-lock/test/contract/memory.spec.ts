import { MemoryStage } from '../support/stage.js';
import { describeContract } from './suite/contract.js';

describeContract(new MemoryStage(), 'memory');
