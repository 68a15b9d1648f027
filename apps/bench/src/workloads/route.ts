import { CONTENDERS } from '../contenders/contenders.js';
import { chooseEntries, orderOf } from '../harness/rounds.js';
import { Site } from '../harness/site.js';
import { medianOf, summarize } from '../harness/statistics.js';
import { WorkerProcess } from '../harness/worker-process.js';
import { profileOf } from '../options.js';
import { describeSetting, figure, spread } from '../report/format.js';
import { pairsOf } from '../report/released.js';
import { requirePeer } from '../repository.js';
import type { RouteOrder } from '../worker/route.js';
import type { Outcome, Workload } from './workload.js';

const CONNECTIONS = 32;
/** A round has this many requests for each of its `--seconds`. */
const REQUESTS_A_SECOND = 8000;
/** Twice what V8 needs to optimise a call's path. */
const WARM_UP_REQUESTS = 50_000;

const ENTRIES: readonly Omit<RouteOrder, 'redis'>[] = [
  { contender: 'with-lock', setting: {} },
  { contender: 'redis-semaphore', setting: { autoPipelining: false } },
  { contender: 'redis-semaphore', setting: { autoPipelining: true } },
  { contender: 'no-lock', setting: {} },
];

interface Round {
  readonly rate: number;
  /** The server's, in microseconds a request. */
  readonly cpu: number;
}

export const route: Workload = {
  name: 'route',
  title: 'A locked route, 32 connections',
  contenders: ENTRIES.map(({ contender }) => contender),

  async run(options): Promise<Outcome> {
    await using site = await Site.open();
    const profile = profileOf(this.name, options);
    const entrants = chooseEntries(ENTRIES, options).map((entry, index) => ({
      ...entry,
      server: new WorkerProcess(profile && `${profile}.${entry.contender}.${index}`),
      url: '',
      rounds: [] as Round[],
    }));
    try {
      for (const entrant of entrants) {
        const { contender, setting, server } = entrant;
        entrant.url = await server.run('serveRoute', { contender, setting, redis: site.address });
        if (contender !== 'no-lock') await proveExclusion(entrant.url);
        await measure(server, entrant.url, WARM_UP_REQUESTS);
      }
      const amount = Math.ceil(REQUESTS_A_SECOND * options.seconds);
      for (let round = 0; round < options.rounds; round++) {
        for (const { server, url, rounds } of orderOf(entrants, round))
          rounds.push(await measure(server, url, amount));
      }
    } finally {
      await Promise.all(entrants.map(({ server }) => server[Symbol.asyncDispose]()));
    }

    const rows = entrants
      .filter(({ contender }) => contender !== 'released')
      .map(({ contender, setting, rounds }) => {
        const rates = summarize(rounds.map(({ rate }) => rate));
        return [
          CONTENDERS[contender].label,
          figure(rates.median),
          spread(rates),
          figure(medianOf(rounds, ({ cpu }) => cpu)),
          describeSetting(setting),
        ];
      });
    const header = ['lock', 'requests a second', 'spread', "server's CPU a request, µs", 'setting'];
    return { table: [header, ...rows], pairs: pairsOf(entrants) };
  },
};

async function proveExclusion(url: string): Promise<void> {
  const amount = 4 * CONNECTIONS;
  await post(url, () => 'contended', amount);
  const count: unknown = await (await fetch(`${url}/contended`)).json();
  if (count !== amount) throw new Error(`${amount} earns of 1 left a balance of ${String(count)}`);
}

async function measure(server: WorkerProcess, url: string, amount: number): Promise<Round> {
  let users = 0;
  const before = await server.run('cpuMicroseconds');
  const seconds = await post(url, () => `user-${users++}`, amount);
  return { rate: amount / seconds, cpu: ((await server.run('cpuMicroseconds')) - before) / amount };
}

/** Gives the seconds until the last answer. */
function post(url: string, nextUser: () => string, amount: number): Promise<number> {
  const autocannon = requirePeer('autocannon') as typeof import('autocannon');
  const startedAt = performance.now();
  let answeredAt = startedAt;
  return new Promise((resolve, reject) => {
    autocannon(
      {
        url,
        method: 'POST',
        connections: CONNECTIONS,
        amount,
        sampleInt: 20, // It stops only when it takes a sample.
        requests: [{ setupRequest: (request) => ({ ...request, path: `/earn/${nextUser()}` }) }],
      },
      (error, result) => {
        if (error || result.non2xx + result.errors > 0)
          reject(new Error('A request to the route failed', { cause: error }));
        else resolve((answeredAt - startedAt) / 1000);
      },
    ).on('response', () => (answeredAt = performance.now()));
  });
}
