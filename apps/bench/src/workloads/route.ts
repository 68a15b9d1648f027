import { CONTENDERS } from '../contenders/contenders.js';
import { ChildApp } from '../harness/child-app.js';
import { Site } from '../harness/site.js';
import { medianOf, summarize } from '../harness/statistics.js';
import { describeSetting, figure, spread } from '../report/format.js';
import type { Section } from '../report/section.js';
import { requirePeer } from '../repository.js';
import type { RouteOrder } from '../worker/route.js';
import type { Workload } from './workload.js';

const CONNECTIONS = 32;
const REQUESTS_A_SECOND = 8000;
const WARM_UP_ROUNDS = 10;
const ENTRANTS: readonly Omit<RouteOrder, 'redis'>[] = [
  { contender: 'with-lock', setting: {} },
  { contender: 'redis-semaphore', setting: { autoPipelining: false } },
  { contender: 'redis-semaphore', setting: { autoPipelining: true } },
  { contender: 'no-lock', setting: {} },
];

/** It answers each message with its CPU time so far, in microseconds. */
type RouteServer = ChildApp<string, 'cpu', number>;

interface Round {
  readonly rate: number;
  readonly cpu: number;
}

export const route: Workload = {
  name: 'route',
  title: 'A locked route, 32 connections',
  contenders: ['with-lock'],

  async run({ rounds, seconds, profileDirectory }): Promise<Section> {
    await using site = await Site.open('single');
    const amount = Math.ceil(REQUESTS_A_SECOND * seconds);
    const entrants = [];
    try {
      for (const entrant of ENTRANTS) {
        const order = JSON.stringify({ ...entrant, redis: site.address });
        const isProfiled = profileDirectory && entrant.contender === 'with-lock';
        const flags = isProfiled ? ['--cpu-prof', `--cpu-prof-dir=${profileDirectory}`] : [];
        const server: RouteServer = await ChildApp.start('route', [order], flags);
        entrants.push({ ...entrant, server, measured: [] as Round[] });
        if (entrant.contender !== 'no-lock') await proveExclusion(server);
        await measure(server, WARM_UP_ROUNDS * amount);
      }
      for (let round = 0; round < rounds; round++) {
        const first = round % entrants.length;
        for (const { server, measured } of [...entrants.slice(first), ...entrants.slice(0, first)])
          measured.push(await measure(server, amount));
      }
    } finally {
      await Promise.all(entrants.map(({ server }) => server[Symbol.asyncDispose]()));
    }

    const rows = entrants.map(({ contender, setting, measured }) => ({
      ...CONTENDERS[contender],
      setting,
      rate: summarize(measured.map(({ rate }) => rate)),
      cpu: medianOf(measured, ({ cpu }) => cpu),
    }));
    const bestOf = (wanted: string): number =>
      Math.max(...rows.filter(({ role }) => role === wanted).map(({ rate }) => rate.median));
    const ratio = bestOf('ours') / bestOf('peer');
    return {
      table: [
        ['lock', 'requests a second', 'spread', "server's CPU a request, µs", 'setting'],
        ...rows.map(({ label, rate, cpu, setting }) => [
          label,
          figure(rate.median),
          spread(rate),
          figure(cpu),
          describeSetting(setting),
        ]),
      ],
      notes: [],
      verdicts: [
        { target: "rate at least the peer's", measured: `${figure(ratio)}×`, met: ratio >= 1 },
      ],
    };
  },
};

async function proveExclusion(server: RouteServer): Promise<void> {
  const amount = 4 * CONNECTIONS;
  await post(server, () => 'contended', amount);
  const count: unknown = await (await fetch(`${server.greeting}/contended`)).json();
  if (count !== amount) throw new Error(`${amount} earns of 1 left a balance of ${String(count)}`);
}

async function measure(server: RouteServer, amount: number): Promise<Round> {
  let users = 0;
  const before = await server.ask('cpu');
  const seconds = await post(server, () => `user-${users++}`, amount);
  return { rate: amount / seconds, cpu: ((await server.ask('cpu')) - before) / amount };
}

/** Gives the seconds until the last answer. */
function post(server: RouteServer, nextUser: () => string, amount: number): Promise<number> {
  const autocannon = requirePeer('autocannon') as typeof import('autocannon');
  const startedAt = performance.now();
  let answeredAt = startedAt;
  return new Promise((resolve, reject) => {
    autocannon(
      {
        url: server.greeting,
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
