import { isIPv6 } from 'node:net';
import type { RedisOptions } from 'ioredis';
import { OptionError } from '../../../common/option-error.js';
import { describeValue } from '../../../common/text.js';

export type Fields = Readonly<Record<string, unknown>>;

const HIGHEST_PORT = 65_535;
const TLS_PROFILES: readonly unknown[] = ['RedisCloudFixed', 'RedisCloudFlexible'];

export function isUnset(value: unknown): value is undefined | null {
  return value === undefined || value === null;
}

export function readList(value: unknown, field: string): readonly unknown[] {
  if (Array.isArray(value) && value.length > 0) return value;
  throw new OptionError(field, 'must be a list of at least one address.');
}

export function readHost(value: unknown, field: string): string {
  const host = typeof value === 'string' ? value.trim().replace(/^\[(.*)\]$/, '$1') : '';
  // A template such as `redis://${process.env.HOST}` gives "undefined" if the variable is not set.
  if (host === '' || host === 'undefined') {
    const found = host ? '"undefined"' : describeValue(value);
    throw new OptionError(field, `is ${found}, and no address is guessed. Give a host, or a URL.`);
  }
  if (isIPv6(host) || !/[\s:/@,"']/.test(host)) return host;
  throw new OptionError(
    field,
    'must be a bare host name or IP address. Give a port as port, and a URL as url.',
  );
}

export function readPort(value: unknown, field: string): number | undefined {
  if (isUnset(value)) return undefined;
  const port = toWholeNumber(value);
  if (port >= 1 && port <= HIGHEST_PORT) return port;
  const advice =
    typeof value === 'string' && value.startsWith('tcp://')
      ? 'a tcp:// address. Kubernetes sets REDIS_PORT so for a service named redis: use REDIS_SERVICE_PORT.'
      : `${describeNumber(value)}.`;
  throw new OptionError(field, `must be a number from 1 to ${HIGHEST_PORT}, but is ${advice}`);
}

export function readWholeNumber(value: unknown, field: string): number | undefined {
  if (isUnset(value)) return undefined;
  const number = toWholeNumber(value);
  if (number >= 0) return number;
  throw new OptionError(field, `must be a whole number from 0, but is ${describeNumber(value)}.`);
}

/** Also takes `'true'` and `'false'` as text. ioredis itself would turn TLS on for `'false'`. */
export function readTls(value: unknown, field: string): RedisOptions['tls'] {
  if (!value || value === 'false') return undefined;
  if (value === true || value === 'true') return {};
  if (typeof value === 'object' || TLS_PROFILES.includes(value))
    return value as RedisOptions['tls'];
  throw new OptionError(
    field,
    `must be true, false or TLS options, but is ${describeValue(value)}.`,
  );
}

/** Takes a whole number or a string of digits, and gives `NaN` for anything else. */
function toWholeNumber(value: unknown): number {
  const number = typeof value === 'string' && /^\s*\d+\s*$/.test(value) ? Number(value) : value;
  return Number.isSafeInteger(number) ? (number as number) : NaN;
}

function describeNumber(value: unknown): string {
  return typeof value === 'string' && value !== ''
    ? 'text that is no such number'
    : describeValue(value);
}
