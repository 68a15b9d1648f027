import { startProxies, waitFor } from '@app/dev-servers';
import { afterAll, beforeAll, beforeEach } from '@jest/globals';
import type { RedisOptions } from 'ioredis';
import { RedisLockModule } from 'nestjs-with-lock';
import { isLockScript } from './commands.js';
import { LockProcess } from './lock-process.js';
import { monitor } from './monitor.js';
import type { AppOptions } from './stage.js';
import { Stage } from './stage.js';
import type { Target } from './target.js';
import { clientOf, sourceOf, withOptions } from './target.js';
import type { Topology } from './topologies.js';

/** Starts its servers once, and keeps tests apart by giving each a prefix of its own. */
export class RedisStage<T extends Topology = Topology> extends Stage {
  topology!: T;
  prefix = '';

  constructor(start: () => Promise<T>) {
    super();
    let tests = 0;
    beforeAll(async () => void (this.topology = await start()));
    beforeEach(() => void (this.prefix = `test${++tests}:`));
    afterAll(() => this.topology.stop());
  }

  /** Somebody else's client. */
  client(target: Target = this.topology.target()) {
    const client = clientOf(target);
    this.afterTest(() => client.disconnect());
    return client;
  }

  /** An app whose client has these ioredis options as well. */
  appWith(more: RedisOptions, options: AppOptions = {}) {
    return this.app({ redis: sourceOf(withOptions(this.topology.target(), more)), ...options });
  }

  async process(options: AppOptions = {}): Promise<LockProcess> {
    const child = await LockProcess.start(this.topology.target(), {
      prefix: this.prefix,
      ...options,
    });
    this.afterTest(() => child.kill());
    return child;
  }

  /** An app whose network can fail. `proxy` stands before the primary of the key `'key'`. */
  async proxiedApp(options: AppOptions = {}) {
    const proxies = await startProxies(this.topology.servers);
    this.afterTest(() => proxies.stop());
    const locks = await this.app({ redis: sourceOf(this.topology.target(proxies)), ...options });
    this.afterTest(() => proxies.proxies.forEach((proxy) => proxy.heal()));
    return { locks, proxies, proxy: proxies.proxyOf(await this.primaryOf('key')) };
  }

  primaryOf(key: string) {
    return this.topology.primaryOf(this.prefix + key);
  }

  /** Runs a command on the Redis key of a lock's key. */
  async command(name: string, key: string, ...args: (string | number)[]): Promise<unknown> {
    return (await this.primaryOf(key)).call(name, this.prefix + key, ...args);
  }

  async onPrimaries(name: string, ...args: (string | number)[]): Promise<unknown[]> {
    const primaries = await this.topology.primaries();
    return Promise.all(primaries.map((server) => server.call(name, ...args)));
  }

  /** The commands that clients send to the primaries while the action lasts. */
  async commandsDuring(action: () => Promise<unknown>): Promise<string[][]> {
    const stops = await Promise.all((await this.topology.primaries()).map(monitor));
    let commands: string[][][] = [];
    await action().finally(async () => (commands = await Promise.all(stops.map((stop) => stop()))));
    return commands.flat();
  }

  /** How many scripts the primaries run for locks while the action lasts. Heartbeats are not counted. */
  async scriptsDuring(action: () => Promise<unknown>): Promise<number> {
    return (await this.commandsDuring(action)).filter(isLockScript).length;
  }

  /** Resolves once Redis has the key, or no longer has it. */
  async until(key: string, state: 'taken' | 'free'): Promise<void> {
    const exists = Number(state === 'taken');
    await waitFor(async () => (await this.command('EXISTS', key)) === exists, `a ${state} ${key}`);
  }

  evict(key: string) {
    return this.command('DEL', key);
  }

  protected lockModule({ redis = sourceOf(this.topology.target()), ...options }: AppOptions) {
    return RedisLockModule.forRoot({ redis, prefix: this.prefix, ...options });
  }
}
