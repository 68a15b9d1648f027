import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { chown, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { freePort } from '../free-port.js';
import { LOOPBACK } from '../loopback.js';
import { type Directory, openDirectory } from '../process/directory.js';
import { findPostgres, notInstalled } from '../process/programs.js';
import { SupervisedProcess } from '../process/supervised-process.js';
import { postgresAccount } from './account.js';

const PATIENCE_WITH_CLIENTS = 5000;

export interface PostgresOptions {
  /** Keeps the database and its password there. Without it nothing is flushed to disk, or kept. */
  dataDir?: string;
  port?: number;
}

/** A server that is reached over loopback only, and only with the random password in its `url`. */
export async function startPostgres(options: PostgresOptions = {}): Promise<PostgresServer> {
  const durable = options.dataDir !== undefined;
  const directory = await openDirectory(options.dataDir);
  try {
    if (!existsSync(join(directory.path, 'data'))) await initialise(directory.path, durable);
    const password = await readFile(join(directory.path, 'password'), 'utf8');
    const port = options.port ?? (await freePort());
    const server = new PostgresServer(port, password, directory, durable);
    await server.resume();
    return server;
  } catch (error) {
    await directory.release();
    throw error;
  }
}

export class PostgresServer {
  readonly url: string;
  private process: SupervisedProcess | undefined;

  constructor(
    readonly port: number,
    private readonly password: string,
    private readonly directory: Directory,
    private readonly durable: boolean,
  ) {
    this.url = `postgres://postgres:${password}@${LOOPBACK}:${port}/postgres`;
  }

  /**
   * Drops every connection and shuts down, keeping the data. After `SIGQUIT` it recovers as from a crash.
   * With `SIGTERM` it waits for the connections to end.
   */
  async halt(signal: 'SIGINT' | 'SIGQUIT' | 'SIGTERM' = 'SIGINT'): Promise<void> {
    await this.process?.stop(signal);
    this.process = undefined;
  }

  /** Comes back with the same data, on the same port. */
  async resume(): Promise<void> {
    this.process ??= runProgram('postgres', [
      '-D',
      join(this.directory.path, 'data'),
      `--port=${this.port}`,
      `--listen_addresses=${LOOPBACK}`,
      '--unix_socket_directories=',
      `--fsync=${this.durable}`,
    ]);
    try {
      await this.process.waitForOutput(/ready to accept (read.only )?connections/);
    } catch (error) {
      await this.halt();
      throw error;
    }
  }

  /** A copy that follows this server and takes no writes, until `pg_promote()`. */
  async startReplica(): Promise<PostgresServer> {
    const directory = await openDirectory();
    const account = postgresAccount();
    if (account) await chown(directory.path, account.uid, account.gid);
    const backup = runProgram('pg_basebackup', [
      `--dbname=${this.url}`,
      `--pgdata=${join(directory.path, 'data')}`,
      '--write-recovery-conf',
      '--checkpoint=fast',
      '--no-sync',
    ]);
    if ((await backup.exited) !== 0) throw new Error(`pg_basebackup failed:\n${backup.output}`);
    const replica = new PostgresServer(await freePort(), this.password, directory, false);
    await replica.resume();
    return replica;
  }

  /**
   * Lets its clients leave first. A pool's `end()` resolves before its sockets have closed, and a
   * client that is dropped in between emits an error that nobody listens for.
   */
  async stop(): Promise<void> {
    const impatience = setTimeout(() => this.process?.child.kill('SIGINT'), PATIENCE_WITH_CLIENTS);
    await this.halt('SIGTERM').finally(() => clearTimeout(impatience));
    await this.directory.release();
  }
}

/** `data` appears only when it is complete, so a start that was interrupted can be repeated. */
async function initialise(directory: string, durable: boolean): Promise<void> {
  const passwordFile = join(directory, 'password');
  const draft = join(directory, 'data.draft');
  await rm(draft, { recursive: true, force: true });
  await writeFile(passwordFile, randomBytes(16).toString('hex'), { mode: 0o600 });
  const account = postgresAccount();
  if (account) {
    for (const path of [directory, passwordFile]) await chown(path, account.uid, account.gid);
  }
  const initdb = runProgram('initdb', [
    `--pgdata=${draft}`,
    `--pwfile=${passwordFile}`,
    '--username=postgres',
    '--auth=scram-sha-256',
    '--encoding=UTF8',
    '--locale=C',
    ...(durable ? [] : ['--no-sync']),
  ]);
  if ((await initdb.exited) !== 0) throw new Error(`initdb failed:\n${initdb.output}`);
  await rename(draft, join(directory, 'data'));
}

function runProgram(name: string, args: string[]): SupervisedProcess {
  return new SupervisedProcess(join(findPostgres() ?? notInstalled('PostgreSQL'), name), args, {
    ...postgresAccount(),
    cwd: '/',
    // We read its log, so that must be in English.
    env: { ...process.env, LC_ALL: 'C' },
    orphanSignal: 'INT',
  });
}
