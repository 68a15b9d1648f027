import { type Address, addressOf, LOOPBACK } from '../loopback.js';
import { stopAll } from '../redis/server-group.js';
import { type FaultProxy, startProxy } from './fault-proxy.js';

export interface ProxySet {
  /** In the order of the servers. */
  readonly proxies: FaultProxy[];
  /** The proxies' addresses, for `new Cluster(nodes, { natMap })`. */
  readonly nodes: Address[];
  /** Makes ioredis reach through its proxy each server that Sentinel or Cluster names. */
  readonly natMap: Record<string, Address>;
  proxyOf(server: { port: number }): FaultProxy;
  stop(): Promise<void>;
}

/** One proxy before each server of a Sentinel set or a cluster. */
export async function startProxies(servers: readonly { port: number }[]): Promise<ProxySet> {
  const proxies = await Promise.all(servers.map(({ port }) => startProxy(port)));
  return {
    proxies,
    nodes: proxies.map(addressOf),
    natMap: Object.fromEntries(
      proxies.map((proxy) => [`${LOOPBACK}:${proxy.targetPort}`, addressOf(proxy)]),
    ),
    proxyOf({ port }): FaultProxy {
      const proxy = proxies.find(({ targetPort }) => targetPort === port);
      if (!proxy) throw new Error(`No proxy stands before port ${port}.`);
      return proxy;
    },
    stop: () => stopAll(proxies),
  };
}
