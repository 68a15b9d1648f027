import type { Redis } from 'ioredis';
import { ignore } from '../../common/ignore.js';
import { escapeInvisible } from '../../common/text.js';
import type { AdminListener } from '../../lock/store/admin.js';
import type { StoreListener } from '../../lock/store/store.js';
import { Connection } from '../client/connection.js';
import { isForbidden } from '../client/errors.js';
import type { Layout } from '../format/layout.js';
import { TRY_PUBLISH } from '../scripts/scripts.js';
import type { Limitation } from '../servers/limitation.js';
import type { Server } from '../servers/server.js';
import { Inquiries } from './inquiries.js';

const POLLING =
  'so waiters poll, and a holder learns of a forced release only at its next renewal.';
const ONLY_IN_SLOT =
  "Redis lets a script publish only in its keys' slot (put a hash tag in the option prefix, as in '{lock}:')";
/** After this many failures in a row, we warn. Fewer may just be the start of an outage of the server. */
const FAILURES_WORTH_TELLING = 5;

/**
 * Listens on this process's channel, for the messages that docs/stored-format.md lists. On Cluster
 * any node will do, since each hears all messages.
 */
export class WakeUps {
  readonly inquiries: Inquiries;
  /** Why wake-ups don't reach this process, if the cause is a lasting one. */
  private obstacle: string | undefined;
  /** Tried only at the first connect, so that an idle app sends no script when it reconnects. */
  private scriptsMayPublish: boolean | undefined;
  private link: { readonly server: Server; readonly connection: Connection } | undefined;

  constructor(
    private readonly layout: Layout,
    private readonly redisTimeout: number,
    private readonly listener: StoreListener & AdminListener,
    private readonly owner: {
      settled(): void;
      heartbeatRequested(): void;
      slotOf(server: Server): number;
    },
  ) {
    this.inquiries = new Inquiries(layout, listener, this);
  }

  get listening(): boolean {
    return this.link !== undefined && !this.link.connection.outage && !this.obstacle;
  }

  /** Whether it is known yet if wake-ups work. */
  get settled(): boolean {
    return this.listening || this.obstacle !== undefined;
  }

  get limitations(): Limitation[] {
    const kind = this.obstacle === ONLY_IN_SLOT ? 'wake-ups need a hash tag' : 'no wake-ups';
    return this.obstacle ? [{ kind, text: `${this.obstacle}, ${POLLING}` }] : [];
  }

  /**
   * Moves the subscription if its server is down. A subscriber sends nothing, so it can't notice
   * that a server has gone silent. It relies on the command connection to the same server for that.
   */
  follow(servers: readonly Server[]): void {
    if (this.link && !this.link.server.outage) return;
    const wasListening = this.listening;
    this.close();
    const server = servers.find(({ outage }) => !outage);
    if (server) this.link = { server, connection: this.connect(server) };
    if (wasListening) this.listener.wakeAll();
  }

  /** A subscriber may not publish, so this goes over the command connection beside it. */
  async publish(channel: string, message: string): Promise<unknown> {
    const server = this.link?.server;
    if (!server || server.outage) throw new Error('Redis is out of reach');
    return server.connection.callAsync('publish', channel, message);
  }

  close(): void {
    this.link?.connection.close();
    this.link = undefined;
  }

  private connect(server: Server): Connection {
    let wasUp = false;
    let failures = 0;
    const connection = new Connection(server.options, this.redisTimeout, {
      handshake: (client) => this.subscribe(client, server),
      up: () => {
        wasUp = true;
        failures = 0;
        this.listener.wakeAll();
        this.owner.settled();
      },
      down: (cause) => {
        if (++failures === FAILURES_WORTH_TELLING) {
          this.obstacle = `The connection for wake-ups fails (${escapeInvisible(cause.message)})`;
        }
        // Waiters that count on a wake-up must start to poll.
        if (wasUp) this.listener.wakeAll();
        wasUp = false;
        this.owner.settled();
      },
    });
    connection.client.on('message', (_channel, message) => this.receive(message));
    return connection;
  }

  /** Tries `PUBLISH` first, while nobody listens, since the scripts would hide a refusal of it. */
  private async subscribe(client: Redis, server: Server): Promise<void> {
    const { channel } = this.layout;
    const mayPublish = await isAllowed(client.publish(channel, ''));
    this.scriptsMayPublish ??= await this.tryScript(client, server);
    const maySubscribe = await isAllowed(client.subscribe(channel));
    if (!maySubscribe) this.obstacle = 'Redis refuses SUBSCRIBE';
    else if (!mayPublish) this.obstacle = 'Redis refuses PUBLISH';
    else this.obstacle = this.scriptsMayPublish ? undefined : ONLY_IN_SLOT;
  }

  /** Whether a script may publish. An error, as for a key of another node, is not a no. */
  private async tryScript(client: Redis, server: Server): Promise<boolean> {
    const key = this.layout.stateKey(this.owner.slotOf(server));
    return (await client.eval(TRY_PUBLISH.source, 1, key, this.layout.channel).catch(ignore)) !== 0;
  }

  private receive(message: string): void {
    if (message === 'beat') return this.owner.heartbeatRequested();
    if (this.inquiries.receive(message)) return;
    const space = message.indexOf(' ');
    if (space === -1) return;
    const key = this.layout.lockKey(message.slice(space + 1));
    if (space === 0) this.listener.woken(key);
    else this.listener.revoked(key, message.slice(0, space));
  }
}

async function isAllowed(command: Promise<unknown>): Promise<boolean> {
  try {
    await command;
    return true;
  } catch (error) {
    if (isForbidden(error)) return false;
    throw error;
  }
}
