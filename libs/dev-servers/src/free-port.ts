import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { LOOPBACK } from './loopback.js';

// Below the ports that the kernel gives to outgoing connections, so none of those can take the port
// of a server that is down. So are the Cluster bus ports, which lie 10,000 higher.
const FIRST_PORT = 11_000;
const PORT_COUNT = 10_000;
const ATTEMPTS = 100;

/**
 * A free TCP port that no other caller gets, in any process, for as long as this process lives.
 * The reservation is the UDP port of the same number.
 */
export async function freePort(): Promise<number> {
  let cause: unknown;
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const port = FIRST_PORT + randomInt(PORT_COUNT);
    const reservation = createSocket('udp4');
    try {
      await once(reservation.bind(port, LOOPBACK), 'listening');
      await assertListenable(port);
      reservation.unref();
      return port;
    } catch (error) {
      reservation.close();
      cause = error;
    }
  }
  throw new Error('Found no free port.', { cause });
}

async function assertListenable(port: number): Promise<void> {
  const server = createServer((socket) => socket.destroy());
  await once(server.listen(port, LOOPBACK), 'listening');
  await once(server.close(), 'close');
}
