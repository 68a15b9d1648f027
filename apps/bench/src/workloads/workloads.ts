import { COMPARISONS } from './comparisons.js';
import { growth } from './growth.js';
import { sample } from './sample.js';
import { steady } from './steady.js';
import type { Workload } from './workload.js';

export const WORKLOADS: readonly Workload[] = [...COMPARISONS, steady, growth, sample];
