import { assertExcluded } from '../harness/exclusion.js';
import { Site } from '../harness/site.js';
import { Team } from '../harness/team.js';
import { profileOf } from '../options.js';
import { figure, percent } from '../report/format.js';
import type { OpenLoopResult } from '../worker/open-loop.js';
import type { Outcome, Workload } from './workload.js';

const LOAD = { rate: 20_000, users: 100_000 };
const MEGABYTE = 2 ** 20;

/** As a multiple of `--seconds`: 20 s by default. */
const LENGTH = 40;

export const steady: Workload = {
  name: 'steady',
  title: 'A steady 20,000 locks a second over 100,000 users',

  async run(options): Promise<Outcome> {
    await using site = await Site.open();
    await using withLock = new Team('with-lock', 1, site.address, profileOf(this.name, options));
    await using without = new Team('no-lock', 1, site.address);
    await Promise.all([withLock.connect(), without.connect()]);
    await withLock.proveExclusion();

    const offer = ({ workers }: Team, length: number): Promise<OpenLoopResult> =>
      workers[0]!.run('openLoop', { ...LOAD, seconds: length * options.seconds });
    await offer(without, 1);
    const bare = await offer(without, 4);
    await offer(withLock, 3);
    const [locked, cpuTime] = await site.meter(() => offer(withLock, LENGTH));
    assertExcluded('nestjs-with-lock', locked.holds);

    const redisCpu = cpuTime / locked.holds.key.length;
    const added = { p50: locked.p50 - bare.p50, p99: locked.p99 - bare.p99 };
    const row = (label: string, times: typeof added, cpuShare: number): string[] => [
      label,
      figure(times.p50),
      figure(times.p99),
      percent(cpuShare),
    ];
    return {
      table: [
        ['calls', 'p50, ms', 'p99, ms', "process's CPU, of one core"],
        row('with no lock', bare, bare.cpuShare),
        row('with the lock', locked, locked.cpuShare),
        row('added by the lock', added, locked.cpuShare - bare.cpuShare),
      ],
      note:
        `Redis spent ${figure(redisCpu)} µs of CPU time a lock. The live heap was ` +
        `${figure(locked.heapBefore / MEGABYTE)} MB before and ` +
        `${figure(locked.heapAfter / MEGABYTE)} MB after.`,
      redisCpu,
    };
  },
};
