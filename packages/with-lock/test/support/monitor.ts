import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import type { RedisServer } from '@app/dev-servers';

const END = 'the end of the watch';
const COMMAND = /^\+[\d.]+ \[\d+ (\S+)\] "(.*)"$/;

/**
 * Watches what clients send to the server, until the function that it gives is called. ioredis's own
 * `monitor` throws if a command comes in one packet with the reply to `MONITOR`.
 */
export async function monitor(server: RedisServer): Promise<() => Promise<string[][]>> {
  const socket = connect(server.port, '127.0.0.1');
  const lines = createInterface({ input: socket, crlfDelay: Infinity })[Symbol.asyncIterator]();
  const login = server.password === undefined ? [] : [`AUTH ${JSON.stringify(server.password)}`];
  for (const command of [...login, 'MONITOR']) {
    socket.write(`${command}\r\n`);
    const { value } = await lines.next();
    if (value !== '+OK') throw new Error(`Redis can't be watched: ${value}`);
  }
  return async () => {
    const commands: string[][] = [];
    await server.call('ECHO', END);
    for await (const line of lines) {
      const [, source, text = ''] = COMMAND.exec(line) ?? [];
      const command = text.split('" "').map((word) => word.replaceAll('\\"', '"'));
      if (command[1] === END) break;
      if (source !== 'lua') commands.push(command);
    }
    socket.destroy();
    return commands;
  };
}
