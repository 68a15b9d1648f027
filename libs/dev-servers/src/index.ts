export { fetchAnew } from './fetch-anew.js';
export { freePort } from './free-port.js';
export { startMariaDb } from './mariadb/mariadb-server.js';
export type { MariaDbServer } from './mariadb/mariadb-server.js';
export { postgresCanReach } from './postgres/account.js';
export { startPgBouncer } from './postgres/pgbouncer.js';
export type { PgBouncer } from './postgres/pgbouncer.js';
export { startPostgres } from './postgres/postgres-server.js';
export type { PostgresOptions, PostgresServer } from './postgres/postgres-server.js';
export { openDirectory } from './process/directory.js';
export { startNodeProcess } from './process/node-process.js';
export type { NodeProcess, NodeProcessOptions } from './process/node-process.js';
export {
  findMariaDb,
  findOnPath,
  findPgBouncer,
  findPostgres,
  findRedis,
} from './process/programs.js';
export { errorReply } from './proxy/command-rewriter.js';
export type { Rewrite } from './proxy/command-rewriter.js';
export { startProxy } from './proxy/fault-proxy.js';
export type { Direction, FaultProxy } from './proxy/fault-proxy.js';
export { startProxies } from './proxy/proxy-set.js';
export type { ProxySet } from './proxy/proxy-set.js';
export { startCluster } from './redis/redis-cluster.js';
export type { RedisCluster } from './redis/redis-cluster.js';
export { startRedis } from './redis/redis-server.js';
export type { RedisServer, RedisServerOptions } from './redis/redis-server.js';
export { startReplica, starve } from './redis/replication.js';
export type { FailoverMode, Isolation, ReplicationOptions } from './redis/replication.js';
export { startSentinel } from './redis/sentinel-set.js';
export type { SentinelSet } from './redis/sentinel-set.js';
export type { Address } from './loopback.js';
export { waitFor } from './wait-for.js';
