import { fetchAnew } from '@app/dev-servers';

export interface Reply<Body = unknown> {
  status: number;
  body: Body;
}

/** Processes that serve the same routes. Like a load balancer, it gives each a request in turn. */
export class Fleet {
  private sent = 0;

  constructor(readonly urls: readonly string[]) {}

  async send<Body>(method: string, path: string, json?: object): Promise<Reply<Body>> {
    const response = await fetchAnew(this.urls[this.sent++ % this.urls.length] + path, {
      method,
      ...(json && { headers: { 'Content-Type': 'application/json' }, body: JSON.stringify(json) }),
    });
    return { status: response.status, body: (await response.json()) as Body };
  }

  /** The same processes, with every path put under `prefix`. */
  under(prefix: string): Fleet {
    return new Fleet(this.urls.map((url) => url + prefix));
  }
}
