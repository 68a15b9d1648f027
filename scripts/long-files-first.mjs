// Jest's order of test files. Its own goes by their size until it has timed them, which a fresh
// clone never has. A long file that starts late would run on alone.
import { createRequire } from 'node:module';

const { default: Sequencer } = createRequire(import.meta.resolve('jest'))('@jest/test-sequencer');

/** Those that take 20 s or more, in the order in which they start. */
const LONG_FILES = [
  'faults/idle',
  'faults/failover',
  'faults/restart',
  'faults/replaced-primary',
  'released/locks',
  'contract/single',
  'faults/network',
  'faults/roll',
  'faults/hidden-loss',
  'faults/resharding',
  'dev-servers/test/redis',
  'chaos.e2e-spec',
  'contract/',
  'faults/eviction',
  'faults/maintenance',
  'properties/',
  'cli-check',
  '/orms.spec',
  'fence/driver',
  // Long after the chaos runs, since each of the two keeps both cores busy.
  'races.e2e-spec',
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
