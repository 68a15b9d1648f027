import type { RedisOptions } from 'ioredis';
import type { Login } from './login.js';

export interface ConnectionOptions extends RedisOptions {
  /** Gives the credentials, in place of `username` and `password`. */
  login?: Login | undefined;
}

/** The longest pause between two attempts to reach a server. */
export const LONGEST_DELAY = 250;

/**
 * Keeps the user's address and credentials, and turns off every feature of ioredis that would
 * repeat, delay, reorder or rewrite a command.
 */
export function ownOptions(options: RedisOptions, redisTimeout: number): RedisOptions {
  const onlyInVersion6 = {
    protocol: 2,
    himportFieldsets: undefined,
    maintNotifications: 'disabled',
    replyMapping: 'legacy',
  } as const;
  return {
    ...options,
    ...onlyInVersion6,
    // ioredis 5.4 looks up only IPv4 addresses unless it is told otherwise.
    family: options.family ?? 0,
    lazyConnect: true,
    keyPrefix: '',
    stringNumbers: false,
    readOnly: false,
    monitor: false,
    scripts: undefined,
    // ioredis 5 never reconnects if a socket closes while it awaits the replies to these two.
    disableClientInfo: true,
    connectionName: undefined,
    enableAutoPipelining: false,
    enableOfflineQueue: false,
    enableReadyCheck: false,
    autoResendUnfulfilledCommands: false,
    autoResubscribe: false,
    maxRetriesPerRequest: 0,
    reconnectOnError: null,
    showFriendlyErrorStack: false,
    commandTimeout: undefined,
    socketTimeout: undefined,
    connectTimeout: redisTimeout,
    disconnectTimeout: 1,
    keepAlive: 10_000,
    noDelay: true,
    // `Connection` reconnects, since it may first have to await new credentials.
    retryStrategy: null,
    role: 'master',
    failoverDetector: false,
    sentinelCommandTimeout: redisTimeout,
    sentinelRetryStrategy: reconnectDelay,
  };
}

/** Where this process reaches the server that calls itself `host:port`. */
export function mapAddress(address: string, natMap: RedisOptions['natMap']): string {
  const mapped = typeof natMap === 'function' ? natMap(address) : natMap?.[address];
  return mapped ? `${mapped.host}:${mapped.port}` : address;
}

/** Splits at the last colon. Redis writes an IPv6 host with no brackets, so `URL` can't parse it. */
export function splitAddress(address: string): { host: string; port: number } {
  const colon = address.lastIndexOf(':');
  return { host: address.slice(0, colon), port: Number(address.slice(colon + 1)) };
}

export function reconnectDelay(attempt: number, longest = LONGEST_DELAY): number {
  return Math.min(10 * 2 ** (attempt - 1), longest);
}
