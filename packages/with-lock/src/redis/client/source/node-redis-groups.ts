import { Cluster, type ClusterOptions } from 'ioredis';
import type { ConnectionOptions } from '../client-options.js';
import type { Login } from '../login.js';
import { readList, type Fields } from './fields.js';
import { readFields } from './known-keys.js';
import { readServerOptions, readSettings } from './server-options.js';

/** ioredis allows one second for TLS, a login and the slot map, which hosted services can miss. */
const SLOT_MAP_TIMEOUT = 3000;

/** Reads the options of node-redis's `createCluster`. The client that it gives never connects. */
export function readCluster(given: Fields): { cluster: Cluster; login: Login | undefined } {
  const defaults = readFields(given.defaults ?? {}, 'redis.defaults');
  const roots = readList(given.rootNodes, 'redis.rootNodes').map((root, index) => {
    const field = `redis.rootNodes[${index}]`;
    return readServerOptions(readFields(root, field), field);
  });
  // The first root's password and TLS also apply to all other nodes, unless `defaults` has its own.
  const { username, password, tls, db, login: rootLogin } = roots[0] as ConnectionOptions;
  const { login = rootLogin, ...shared } = readSettings(defaults, 'redis.defaults');
  const redisOptions = { username, password, tls, db, ...shared };
  const nodes = roots.map(({ host, port, username, password, tls }) => ({
    host,
    port,
    username,
    password,
    tls: tls && { ...(tls as object), ...(redisOptions.tls as object) },
  }));
  const cluster = new Cluster(nodes, {
    lazyConnect: true,
    keyPrefix: (given.keyPrefix as string | Buffer | undefined)?.toString(),
    natMap: given.nodeAddressMap as ClusterOptions['natMap'],
    dnsLookup: keepName,
    slotsRefreshTimeout: SLOT_MAP_TIMEOUT,
    redisOptions,
  });
  return { cluster, login };
}

/** Reads the options of node-redis's `createSentinel`. */
export function readSentinelSet(given: Fields): ConnectionOptions {
  const read = (name: string): ConnectionOptions =>
    readSettings(readFields(given[name] ?? {}, `redis.${name}`), `redis.${name}`);
  const [primary, sentinel] = [read('nodeClientOptions'), read('sentinelClientOptions')];
  const set = {
    ...primary,
    name: given.name,
    sentinels: given.sentinelRootNodes,
    natMap: given.nodeAddressMap,
    keyPrefix: given.keyPrefix ?? primary.keyPrefix,
    enableTLSForSentinelMode: primary.tls !== undefined,
    sentinelUsername: sentinel.username,
    sentinelPassword: sentinel.password,
    sentinelTLS: sentinel.tls,
  };
  return { ...readServerOptions(set, 'redis'), login: primary.login };
}

/** A `dnsLookup` that looks nothing up. ioredis would connect by IP address, which certificates lack. */
export function keepName(name: string, done: (error: null, address: string) => void): void {
  done(null, name);
}
