import type { Cluster, Redis, RedisOptions } from 'ioredis';
import { OptionError } from '../../../common/option-error.js';
import { describeValue } from '../../../common/text.js';
import type { ConnectionOptions } from '../client-options.js';
import { guardLogin, type Login, type RedisCredentials } from '../login.js';
import type { Fields } from './fields.js';
import { plainFields, refuseUnknownKeys } from './known-keys.js';
import { readCluster, readSentinelSet } from './node-redis-groups.js';
import { readServerOptions } from './server-options.js';

/** node-redis's options or one of its clients. Only their shapes, since that package is no dependency. */
export type NodeRedisSource =
  | {
      url?: string | undefined;
      socket?: object | undefined;
      database?: number | string;
      credentialsProvider?: object;
    }
  | { rootNodes: readonly object[]; defaults?: object; nodeAddressMap?: object }
  | {
      sentinelRootNodes: readonly object[];
      nodeClientOptions?: object;
      sentinelClientOptions?: object;
    }
  | { readonly isOpen: boolean };

/** ioredis's options, with numbers as the environment gives them. */
export interface IoredisOptions extends Omit<RedisOptions, 'port' | 'db'> {
  port?: number | string | undefined;
  db?: number | string | undefined;
}

/** A URL, options of ioredis or node-redis, or a client whose settings are copied. */
export type RedisSource = string | URL | IoredisOptions | Redis | Cluster | NodeRedisSource;

/** Where the locks are. A `login` takes the place of every password that the settings have. */
export type Target =
  | { readonly is: 'single'; readonly options: ConnectionOptions }
  | { readonly is: 'cluster'; readonly cluster: Cluster; readonly login: Login | undefined };

/** Throws a `TypeError` that names the wrong field and its fix, and never shows a password. */
export function readTarget(source: unknown, credentials?: Login): Target {
  const target = readSource(source);
  if (!credentials) return target;
  const login = guardLogin(credentials, 'The lock option credentials');
  if (target.is === 'cluster') return { ...target, login };
  return { is: 'single', options: { ...target.options, login } };
}

function readSource(source: unknown): Target {
  if (typeof source === 'string' || source instanceof URL) return readOptions({ url: source });
  if (typeof source !== 'object' || source === null || Array.isArray(source)) {
    throw new OptionError(
      'redis',
      `must be a URL, or the options or a client of ioredis or node-redis, but is ${describeValue(source)}.`,
    );
  }
  if ('then' in source) throw new OptionError('redis', 'is a promise. Await it, in forRootAsync.');
  if ('connect' in source) return readClient(source as Fields);
  const options = plainFields(source);
  refuseUnknownKeys(options, 'redis');
  return readOptions(options);
}

function readOptions(options: Fields): Target {
  if (options.rootNodes !== undefined) return { is: 'cluster', ...readCluster(options) };
  if (options.sentinelRootNodes !== undefined) {
    return { is: 'single', options: readSentinelSet(options) };
  }
  return { is: 'single', options: readServerOptions(options, 'redis') };
}

function readClient(client: Fields): Target {
  if (client.isCluster) {
    return { is: 'cluster', cluster: client as unknown as Cluster, login: undefined };
  }
  if ('status' in client) return { is: 'single', options: readIoredis(client as unknown as Redis) };
  // A node-redis cluster has its options under the second name.
  const options = (client.options ?? client['_options']) as Fields | undefined;
  if (!options) {
    throw new OptionError(
      'redis',
      'is a client that shows no settings. Pass its options in its place.',
    );
  }
  // The client has read its URL into the other options already.
  return readOptions({ ...options, url: undefined });
}

/** Reads the password anew at each login, since apps rotate it by setting the client's options. */
function readIoredis(client: Redis): ConnectionOptions {
  const login = (): RedisCredentials => {
    const { username, password } = client.options;
    return { username, password };
  };
  return { ...readServerOptions({ ...client.options, url: undefined }, 'redis'), login };
}
