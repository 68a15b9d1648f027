import { Redis } from 'ioredis';
import { OptionError } from '../../../common/option-error.js';
import { givenNames, readProperties } from '../../../common/properties.js';
import { describeValue, quote } from '../../../common/text.js';
import type { Fields } from './fields.js';

const words = (text: string): string[] => text.trim().split(/\s+/);

/** The options of ioredis with no default. The others are read from the installed version. */
const IOREDIS = words(`
  path tls Connector scripts monitor offlineQueue commandQueue commandTimeout socketTimeout
  blockingTimeout blockingTimeoutGrace disableClientInfo clientInfoTag showFriendlyErrorStack
  sentinelUsername sentinelPassword sentinelTLS sentinelCommandTimeout preferredSlaves protocol
  replyMapping himportFieldsets maintNotifications maintEndpointType maintRelaxedCommandTimeout
  maintRelaxedSocketTimeout
`);
const NODE_REDIS = words(`
  url socket database credentialsProvider RESP unstableResp3 modules functions readonly legacyMode
  commandsQueueMaxLength disableOfflineQueue pingInterval commandOptions isolationPoolOptions
  clientSideCache himportRegistry cacheTypeMapping emitInvalidate metrics
  rootNodes defaults nodeAddressMap minimizeConnections useReplicas maxCommandRedirections
  topologyRefreshOnReconnectionAttemptStrategy
  sentinelRootNodes nodeClientOptions sentinelClientOptions maxCommandRediscovers masterPoolSize
  replicaPoolSize scanInterval passthroughClientErrorEvents reserveClient
`);

/** Names that other libraries use, each with the name to use here. */
const MEANT = new Map([
  ['hostname', 'host'],
  ['uri', 'url'],
  ['user', 'username'],
  ['pass', 'password'],
  ['auth_pass', 'password'],
  ['ssl', 'tls'],
  ['useTLS', 'tls'],
]);

/** The fields of node-redis's `socket`, and of a Sentinel's address in ioredis. */
const ADDRESS = words('host port path family tls ca cert key servername rejectUnauthorized');

/** A plain copy of some settings, with the values that their getters and their prototypes give. */
export function plainFields(settings: object): Fields {
  return readProperties(settings, new Set([...knownKeys(), ...ADDRESS, ...givenNames(settings)]));
}

export function readFields(value: unknown, field: string): Fields {
  if (typeof value === 'object' && value !== null && !Array.isArray(value))
    return plainFields(value);
  throw new OptionError(field, `must be an object, but is ${describeValue(value)}.`);
}

function knownKeys(): string[] {
  return [...Object.keys(new Redis({ lazyConnect: true }).options), ...IOREDIS, ...NODE_REDIS];
}

/** Throws for an unknown key. A client would ignore it, and might then lock on the wrong server. */
export function refuseUnknownKeys(options: Fields, field: string): void {
  const known = knownKeys();
  for (const [key, value] of Object.entries(options)) {
    if (value === undefined || known.includes(key)) continue;
    const advice = adviceOn(key, value, known);
    throw new OptionError(field, `has ${quote(key)}, which no Redis client knows. ${advice}`);
  }
}

function adviceOn(key: string, value: unknown, known: readonly string[]): string {
  const meant = MEANT.get(key) ?? known.find((one) => one.toLowerCase() === key.toLowerCase());
  if (meant) return `Write ${meant}.`;
  if (Array.isArray(value)) return 'For a Cluster, pass a Cluster instance or { rootNodes }.';
  if (typeof value === 'object') return 'If it holds the settings, pass its value in its place.';
  return 'Correct it, or leave it out.';
}
