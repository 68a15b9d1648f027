import { type NodeProcess, startPostgres, startRedis, waitFor } from '@app/dev-servers';
import pg from 'pg';
import { Instance, launch } from './instance.js';

export const BOOT_TIMEOUT = 60_000;

/** The reconciliation job may be held up too, and is no request. */
const BLOCKED_REQUESTS = `select from pg_stat_activity
  where wait_event_type = 'Lock' and query not like '%as matches%'`;

export type Deployment = Awaited<ReturnType<typeof deploy>>;

/** Private servers, on which a test starts as many instances as it needs. */
export async function deploy() {
  const [redis, postgres] = await Promise.all([startRedis(), startPostgres()]);
  const env = { REDIS_URL: redis.url, DATABASE_URL: postgres.url };
  const processes: NodeProcess[] = [];

  async function connect() {
    const client = new pg.Client(postgres.url);
    await client.connect();
    return client;
  }

  async function query(text: string, ...values: unknown[]): Promise<any[]> {
    const client = await connect();
    const result = await client.query(text, values).finally(() => client.end());
    return result.rows;
  }

  return {
    redis,
    postgres,
    env,
    query,

    start(settings: NodeJS.ProcessEnv = {}) {
      const process = launch({ ...env, ...settings });
      processes.push(process);
      return Instance.of(process);
    },

    /** Sends a request, and holds it at its first use of `table` until `proceed` is called. */
    async pauseAt<T>(table: string, request: () => Promise<T>) {
      const blocker = await connect();
      await blocker.query(`begin; lock table ${table}`);
      const reply = request();
      await waitFor(async () => (await query(BLOCKED_REQUESTS)).length, `a statement on ${table}`);
      return { reply, proceed: () => blocker.query('commit').then(() => blocker.end()) };
    },

    async stop() {
      await Promise.all(processes.map((process) => process.stop('SIGKILL')));
      await Promise.all([redis.stop(), postgres.stop()]);
    },
  };
}
