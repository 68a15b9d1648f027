import {
  fetchAnew,
  type NodeProcess,
  startNodeProcess,
  startPostgres,
  startRedis,
} from '@app/dev-servers';
import { Fleet } from './fleet.js';
import type { Side } from './races/race.js';

export const INSTANCES = 3;

const SERVICE = 'dist/apps/points-service/apps/points-service/src/main.js';
const SIDECAR = 'dist/apps/demo/apps/demo/src/sidecar/main.js';

export interface Stage {
  without: Side;
  with: Side;
  stop(): Promise<void>;
}

/** Starts private servers, the points service as it ships, and the demo's own routes beside it. */
export async function startStage(settings: NodeJS.ProcessEnv = {}): Promise<Stage> {
  const [redis, postgres] = await Promise.all([startRedis(), startPostgres()]);
  const addresses = { HOST: '', PORT: '0', REDIS_URL: redis.url, DATABASE_URL: postgres.url };
  const launch = (entry: string): NodeProcess[] =>
    Array.from({ length: INSTANCES }, () =>
      startNodeProcess(entry, { env: { ...addresses, ...settings } }),
    );
  const services = launch(SERVICE);
  const sidecars = launch(SIDECAR);
  const [service, sidecar] = await Promise.all([fleetOf(services), fleetOf(sidecars)]);
  const freezer = (side: Side['name']): Side['freezer'] => ({
    process: sidecars[0]!,
    routes: new Fleet(sidecar.urls.slice(0, 1)).under(`/freezing/${side}`),
  });

  return {
    without: {
      name: 'without',
      freezer: freezer('without'),
      service,
      writers: sidecar.under('/unlocked'),
      cache: sidecar.under('/unlocked'),
    },
    with: {
      name: 'with',
      freezer: freezer('with'),
      service,
      writers: service,
      cache: sidecar.under('/locked'),
    },
    async stop() {
      await Promise.all([...services, ...sidecars].map((instance) => instance.stop()));
      await Promise.all([redis.stop(), postgres.stop()]);
    },
  };
}

/** Zero shows that the lock alone kept the writers apart. NaN if an instance lacks the metric. */
export async function fenceRefusals(service: Fleet): Promise<number> {
  let total = 0;
  for (const url of service.urls) {
    const metrics = await (await fetchAnew(`${url}/metrics`)).text();
    total += Number(/^points_fence_refusals_total\S* (\d+)/m.exec(metrics)?.[1]);
  }
  return total;
}

async function fleetOf(instances: NodeProcess[]): Promise<Fleet> {
  const announcements = await Promise.all(
    instances.map((instance) => instance.waitForOutput(/listening on (http:\/\/[\d.:]+)/)),
  );
  return new Fleet(announcements.map(([, url]) => url!));
}
