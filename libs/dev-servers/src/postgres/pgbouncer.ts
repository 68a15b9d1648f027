import { chown, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { freePort } from '../free-port.js';
import { LOOPBACK } from '../loopback.js';
import { openDirectory } from '../process/directory.js';
import { findPgBouncer, notInstalled } from '../process/programs.js';
import { SupervisedProcess } from '../process/supervised-process.js';
import { postgresAccount } from './account.js';

export interface PgBouncer {
  readonly url: string;
  stop(): Promise<void>;
}

/** A pooler in transaction mode before the server at `serverUrl`, with the same login. It has 20 connections. */
export async function startPgBouncer(serverUrl: string): Promise<PgBouncer> {
  const program = findPgBouncer() ?? notInstalled('PgBouncer');
  const url = new URL(serverUrl);
  const port = await freePort();
  const directory = await openDirectory();
  const users = join(directory.path, 'users');
  const settings = join(directory.path, 'pgbouncer.ini');
  await writeFile(users, `"${url.username}" "${url.password}"\n`);
  await writeFile(
    settings,
    [
      '[databases]',
      `* = host=${url.hostname} port=${url.port}`,
      '[pgbouncer]',
      `listen_addr = ${LOOPBACK}`,
      `listen_port = ${port}`,
      'unix_socket_dir =',
      'auth_type = scram-sha-256',
      `auth_file = ${users}`,
      'pool_mode = transaction',
      // Each transaction then gets another server connection than the last, if there is one.
      'server_round_robin = 1',
    ].join('\n'),
  );
  // Like PostgreSQL, it refuses to run as root.
  const account = postgresAccount();
  if (account) await chown(directory.path, account.uid, account.gid);
  const process = new SupervisedProcess(program, [settings], { ...account, cwd: '/' });
  const stop = async (): Promise<void> => {
    await process.stop('SIGKILL');
    await directory.release();
  };
  try {
    await process.waitForOutput(/process up/);
  } catch (error) {
    await stop();
    throw error;
  }
  url.port = String(port);
  return { url: url.href, stop };
}
