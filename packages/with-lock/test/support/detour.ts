import { once } from 'node:events';
import type { AddressInfo, Socket } from 'node:net';
import { connect, createServer } from 'node:net';

/** Sends a request that was held back over its old socket, and resolves with Redis's reply. */
type Deliver = () => Promise<unknown>;

/**
 * A relay on which one request takes a long way round: the client sees its socket close and
 * reconnects, while the request is still on its way.
 */
export async function startDetour(redisPort: number) {
  let trap: { text: string; sprung: (deliver: Deliver) => void } | undefined;
  const sockets = new Set<Socket>();
  const relay = createServer((client) => {
    const server = connect(redisPort, '127.0.0.1');
    for (const socket of [client, server]) sockets.add(socket.on('error', () => undefined));
    server.on('data', (reply) => client.write(reply));
    client.on('data', (request) => {
      if (!trap || !request.includes(trap.text)) return void server.write(request);
      client.destroy();
      trap.sprung(() => {
        server.write(request);
        return once(server, 'data');
      });
      trap = undefined;
    });
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `redis://127.0.0.1:${(relay.address() as AddressInfo).port}`,
    /** Holds back the next request that has the text. */
    divert: (text: string) => new Promise<Deliver>((sprung) => (trap = { text, sprung })),
    stop() {
      for (const socket of sockets) socket.destroy();
      return once(relay.close(), 'close');
    },
  };
}
