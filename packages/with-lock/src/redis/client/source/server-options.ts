import type { RedisOptions } from 'ioredis';
import { OptionError } from '../../../common/option-error.js';
import type { ConnectionOptions } from '../client-options.js';
import { loginOf, type CredentialsProvider } from './credentials-provider.js';
import type { Fields } from './fields.js';
import { isUnset, readHost, readList, readPort, readTls, readWholeNumber } from './fields.js';
import { readFields, refuseUnknownKeys } from './known-keys.js';
import { readUrl } from './url.js';

/** Reads the options of ioredis or of node-redis, which must name a server or its Sentinels. */
export function readServerOptions(given: Fields, field: string): ConnectionOptions {
  const options = readSettings(given, field);
  if (!isUnset(options.sentinels)) return { ...options, ...readSentinels(options, field) };
  if (options.path || options.Connector) return options;
  return { ...options, host: readHost(options.host, `${field}.host`) };
}

/** Gives ioredis options, perhaps with no address. As in both clients, a URL overrides the rest. */
export function readSettings(given: Fields, field: string): ConnectionOptions {
  const { url, socket, database, credentialsProvider, ...rest } = given;
  const inUrl = isUnset(url) ? {} : readUrl(url, field);
  refuseUnknownKeys(inUrl, field);
  const inSocket = readSocket(socket, inUrl.tls, `${field}.socket`);
  const beside: Fields = { db: database, ...withoutUnset(rest), ...inSocket };
  const all: Fields = { ...beside, ...inUrl };
  const tls = readTls(beside.tls, `${field}.tls`) ?? readTls(inUrl.tls, `${field}.tls`);
  return withoutUnset({
    ...all,
    tls,
    port: readPort(all.port, `${field}.port`),
    db: readWholeNumber(all.db, `${field}.${isUnset(database) ? 'db' : 'database'}`),
    family: readFamily(all.family, `${field}.family`),
    keyPrefix: (all.keyPrefix as string | Buffer | undefined)?.toString(),
    login: credentialsProvider && loginOf(credentialsProvider as CredentialsProvider, field),
  });
}

function readSentinels({ name, sentinels }: RedisOptions, field: string): RedisOptions {
  if (!name)
    throw new OptionError(`${field}.name`, 'must name the primary that the Sentinels watch.');
  return {
    sentinels: readList(sentinels, `${field}.sentinels`).map((given, index) => {
      const at = `${field}.sentinels[${index}]`;
      const sentinel = readFields(given, at);
      const port = readPort(sentinel.port, `${at}.port`);
      return { ...sentinel, host: readHost(sentinel.host, `${at}.host`), ...(port && { port }) };
    }),
  };
}

/** Reads node-redis's `socket`, which has both the address and the TLS options. */
function readSocket(socket: unknown, tlsOfUrl: unknown, field: string): Fields {
  if (isUnset(socket)) return {};
  const { host, port, path, family, tls, ...tlsOptions } = readFields(socket, field);
  const secure = readTls(tls ?? tlsOfUrl, `${field}.tls`);
  // These two are left out: in `tls.connect` they would time out an idle socket, or abort every
  // socket.
  const { timeout: _timeout, signal: _signal, ...kept } = tlsOptions;
  return withoutUnset({
    host,
    path,
    family,
    port: readPort(port, `${field}.port`),
    tls: secure && { ...kept, ...(secure as object) },
  });
}

function readFamily(family: unknown, field: string): unknown {
  return family === 'IPv4' || family === 'IPv6' ? family : readWholeNumber(family, field);
}

function withoutUnset(fields: Fields): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => !isUnset(value)));
}
