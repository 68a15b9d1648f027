import { fetchAnew, type NodeProcess, startNodeProcess } from '@app/dev-servers';

const ENTRY = 'dist/apps/points-service/apps/points-service/src/main.js';

export interface Reply {
  status: number;
  body: any;
  retryAfter: string | null;
}

export function launch(env: NodeJS.ProcessEnv) {
  return startNodeProcess(ENTRY, { env: { HOST: '', PORT: '0', ...env } });
}

/** One running process of the service, and a client for it. */
export class Instance {
  private constructor(
    readonly process: NodeProcess,
    readonly url: string,
  ) {}

  static async of(process: NodeProcess) {
    const [, url] = await process.waitForOutput(/listening on (http:\/\/[\d.:]+)/);
    return new Instance(process, url!);
  }

  /** `route` is a method and a path. A string body is sent as it is. */
  async send(route: string, body?: object | string, key?: string): Promise<Reply> {
    const [method, path] = route.split(' ');
    const response = await fetchAnew(this.url + path, {
      method,
      headers: {
        'Content-Type': 'application/json',
        ...(key !== undefined && { 'Idempotency-Key': key }),
      },
      body: typeof body === 'object' ? JSON.stringify(body) : body,
    });
    const retryAfter = response.headers.get('Retry-After');
    return { status: response.status, body: await response.json(), retryAfter };
  }

  earn(user: string, amount: number, key?: string) {
    return this.send(`POST /users/${user}/points/earn`, { amount }, key);
  }

  spend(user: string, amount: number, key?: string) {
    return this.send(`POST /users/${user}/points/spend`, { amount }, key);
  }

  async balance(user: string): Promise<number> {
    return (await this.send(`GET /users/${user}/points`)).body.balance;
  }

  async ledger(user: string): Promise<{ id: number; amount: number; balanceAfter: number }[]> {
    return (await this.send(`GET /users/${user}/points/ledger?limit=1000`)).body.entries;
  }

  async text(path: string) {
    return (await fetchAnew(this.url + path)).text();
  }

  async fenceRefusals() {
    const lines = (await this.text('/metrics')).split('\n');
    const sample = lines.find((line) => line.startsWith('points_fence_refusals_total'));
    return Number(sample?.split(' ').at(-1));
  }
}
