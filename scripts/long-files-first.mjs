// Jest's order of test files. Its own goes by their size until it has timed them, which a fresh
// clone never has. A long file that starts late would run on alone.
import { createRequire } from 'node:module';

const { default: Sequencer } = createRequire(import.meta.resolve('jest'))('@jest/test-sequencer');

/** Those that take 20 s or more, in the order in which they start. */
const LONG_FILES = [
  'faults/idle',
  'faults/restart',
  'faults/replaced-primary',
  'released/locks',
  'contract/',
  'operating/cli',
  'fence/',
  '/orms.spec',
  'properties/',
  'faults/member-list',
  'faults/hidden-loss',
  'faults/resharding',
  'faults/eviction',
  'faults/failover',
  'faults/network',
  'faults/crowds',
  'faults/maintenance',
  'faults/addresses',
  'dev-servers/test/redis',
  'e2e-spec',
  'transactions/',
  'jobs/processes',
  'nest/types',
];

function rankOf({ path }) {
  const rank = LONG_FILES.findIndex((name) => path.includes(name));
  return rank === -1 ? LONG_FILES.length : rank;
}

export default class LongFilesFirst extends Sequencer {
  async sort(tests) {
    return (await super.sort(tests)).toSorted((a, b) => rankOf(a) - rankOf(b));
  }
}
