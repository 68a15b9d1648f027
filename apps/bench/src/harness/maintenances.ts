import { setTimeout as sleep } from 'node:timers/promises';
import {
  openDirectory,
  type RedisServer,
  startCluster,
  startProxy,
  startRedis,
  startReplica,
  startSentinel,
  waitFor,
} from '@app/dev-servers';
import type { RedisAddress } from '../contenders/contender.js';

const DOWNTIME = 1000;

/** Servers, and one piece of planned work on them. */
export interface Maintenance extends AsyncDisposable {
  readonly address: RedisAddress;
  /** The server that is the primary afterwards. */
  readonly successor: RedisServer;
  /** `onDown` is called if the successor's own connections are lost. */
  carryOut(onDown: () => void): Promise<void>;
}

export const MAINTENANCES: Record<string, () => Promise<Maintenance>> = {
  'restart, no data': () => restart(false),
  'restart, with data': () => restart(true),
  '`FAILOVER`': failover,
  '`SENTINEL FAILOVER`': sentinelFailover,
  '`CLUSTER FAILOVER`': clusterFailover,
};

export async function restart(keepsData: boolean): Promise<Maintenance> {
  const directory = keepsData ? await openDirectory() : undefined;
  const server = await startRedis({ dataDir: directory?.path });
  return {
    address: { url: server.url, isCluster: false },
    successor: server,
    async carryOut(onDown) {
      await server.kill();
      onDown();
      await sleep(DOWNTIME);
      await server.restart();
    },
    [Symbol.asyncDispose]: () => server.stop().then(() => directory?.release()),
  };
}

/** A proxy stands for the one address of a hosted service. */
async function failover(): Promise<Maintenance> {
  const primary = await startRedis();
  const [successor, proxy] = await Promise.all([startReplica(primary), startProxy(primary.port)]);
  return {
    address: { url: proxy.url, isCluster: false },
    successor,
    async carryOut() {
      await primary.call('FAILOVER');
      const isPromoted = async (): Promise<boolean> =>
        String(await successor.call('ROLE')).startsWith('master');
      await waitFor(isPromoted, 'a promotion');
      proxy.targetPort = successor.port;
    },
    async [Symbol.asyncDispose]() {
      await Promise.all([primary, successor, proxy].map((part) => part.stop()));
    },
  };
}

async function sentinelFailover(): Promise<Maintenance> {
  const set = await startSentinel();
  const [primary, successor] = set.servers as [RedisServer, RedisServer];
  return {
    address: { url: primary.url, isCluster: false, sentinel: set.options },
    successor,
    carryOut: () => set.failover('manual'),
    [Symbol.asyncDispose]: () => set.stop(),
  };
}

async function clusterFailover(): Promise<Maintenance> {
  const cluster = await startCluster();
  const primary = await cluster.primaryOf('key');
  const [, , [[, port]]] = (await primary.call('ROLE')) as [string, number, [[string, string]]];
  return {
    address: { url: primary.url, isCluster: true },
    successor: cluster.servers.find((server) => server.port === Number(port))!,
    carryOut: () => cluster.failover('key', 'manual'),
    [Symbol.asyncDispose]: () => cluster.stop(),
  };
}
