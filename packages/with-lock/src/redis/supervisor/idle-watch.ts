import { ignore } from '../../common/ignore.js';
import { BriefDisconnect, Connection } from '../client/connection.js';
import { hasSteppedDown, isReply } from '../client/errors.js';
import type { StoreParts } from '../loss/store-parts.js';
import type { Server } from '../servers/server.js';

/**
 * Tells an idle app of a failover, with no polling. A primary that steps down tells only those of
 * its clients that are blocked. So each primary gets one more connection, which blocks on a list
 * that nobody writes.
 */
export class IdleWatch {
  private readonly connections = new Map<Server, Connection>();

  constructor(private readonly parts: StoreParts) {}

  /** Watches these servers, and no others. */
  watch(servers: readonly Server[]): void {
    for (const [server, connection] of this.connections) {
      if (servers.includes(server)) continue;
      connection.close();
      this.connections.delete(server);
    }
    for (const server of servers)
      if (!this.connections.has(server)) this.connections.set(server, this.connect(server));
  }

  private connect(server: Server): Connection {
    const { layout, settings, topology } = this.parts;
    const connection: Connection = new Connection(server.options, settings.redisTimeout, {
      handshake: async () => undefined,
      down: ignore,
      up() {
        const key = layout.idleKey(layout.onlySlot ?? topology.listSlotsOf(server)[0] ?? 0);
        // Not through `call`, which would take the silence for an outage.
        connection.client.blpop(key, 0).catch((error: unknown) => {
          if (!isReply(error)) return;
          connection.close();
          // Any other error means that BLPOP is refused. A failover is then noticed only at the
          // next call, which waits for a grace.
          if (!hasSteppedDown(error)) return;
          topology.refresh();
          server.connection.reset(new BriefDisconnect('The primary has stepped down'));
        });
      },
    });
    return connection;
  }
}
