import { readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { checkServerIdentity, type ConnectionOptions } from 'node:tls';
import type { RedisOptions } from 'ioredis';
import { readServerOptions } from '../../redis/client/source/server-options.js';
import { fromUser, UsageError } from './exit.js';

export interface TlsFlags {
  readonly 'tls-ca'?: string;
  readonly 'tls-cert'?: string;
  readonly 'tls-key'?: string;
  readonly 'tls-servername'?: string;
}

/** Reads a URL with the module's own code. */
export function readServer(url: string, flags: TlsFlags): RedisOptions {
  const options = fromUser(() => readServerOptions({ url }, 'URL'));
  const [ca, cert, key] = [flags['tls-ca'], flags['tls-cert'], flags['tls-key']].map(
    (file) => file && fromUser(() => readFileSync(file, 'utf8')),
  );
  const tls = { ca, cert, key, servername: flags['tls-servername'] };
  if (options.tls) return { ...options, tls: { ...tls, ...trusting(options.host as string) } };
  if (Object.values(tls).some(Boolean))
    throw new UsageError('The --tls options need a rediss:// URL.');
  return options;
}

/**
 * Lets a server that is named by IP address show a certificate for the URL's host instead. Cluster
 * and Sentinel often name servers by addresses that their certificates lack.
 */
function trusting(hostOfUrl: string): ConnectionOptions {
  return {
    checkServerIdentity(host, certificate) {
      const mismatch = checkServerIdentity(host, certificate);
      return mismatch && isIP(host) ? checkServerIdentity(hostOfUrl, certificate) : mismatch;
    },
  };
}
