import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { LOOPBACK } from '../loopback.js';

export interface Certificate {
  readonly pem: string;
  readonly file: string;
  readonly keyFile: string;
}

/** A self-signed certificate for loopback, which is its own authority. */
export async function createCertificate(directory: string): Promise<Certificate> {
  const file = join(directory, 'certificate.pem');
  const keyFile = join(directory, 'key.pem');
  await promisify(execFile)('openssl', [
    ...'req -x509 -nodes -days 2 -newkey rsa:2048 -subj /CN=localhost'.split(' '),
    ...`-addext subjectAltName=DNS:localhost,IP:${LOOPBACK}`.split(' '),
    '-out',
    file,
    '-keyout',
    keyFile,
  ]);
  return { pem: await readFile(file, 'utf8'), file, keyFile };
}
