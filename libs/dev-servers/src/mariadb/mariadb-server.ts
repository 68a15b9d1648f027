import { mkdir } from 'node:fs/promises';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { freePort } from '../free-port.js';
import { LOOPBACK } from '../loopback.js';
import { openDirectory } from '../process/directory.js';
import { findMariaDb, notInstalled } from '../process/programs.js';
import { SupervisedProcess } from '../process/supervised-process.js';

export interface MariaDbServer {
  readonly url: string;
  stop(): Promise<void>;
}

/** A server with one empty database, for tests. It is reached over loopback only, and keeps nothing. */
export async function startMariaDb(): Promise<MariaDbServer> {
  const program = findMariaDb() ?? notInstalled('MariaDB');
  const port = await freePort();
  const directory = await openDirectory();
  await mkdir(join(directory.path, 'test'));
  const process = new SupervisedProcess(program, [
    '--no-defaults',
    `--user=${userInfo().username}`,
    `--datadir=${directory.path}`,
    `--socket=${join(directory.path, 'socket')}`,
    `--bind-address=${LOOPBACK}`,
    `--port=${port}`,
    // With no accounts it needs no system tables, whose installer is in another package.
    '--skip-grant-tables',
    `--secure-file-priv=${directory.path}`,
    '--innodb-log-file-size=8M',
    '--innodb-flush-log-at-trx-commit=0',
  ]);
  const stop = async (): Promise<void> => {
    await process.stop('SIGKILL');
    await directory.release();
  };
  try {
    await process.waitForOutput(/ready for connections/);
  } catch (error) {
    await stop();
    throw error;
  }
  return { url: `mysql://root@${LOOPBACK}:${port}/test`, stop };
}
