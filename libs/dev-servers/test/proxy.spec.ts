import { once } from 'node:events';
import { connect } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it } from '@jest/globals';
import {
  type FaultProxy,
  type RedisServer,
  startProxy,
  startRedis,
  waitFor,
} from '../src/index.js';

describe('the fault proxy', () => {
  let redis: RedisServer;
  let proxy: FaultProxy;

  beforeAll(async () => void (redis = await startRedis()));
  afterAll(() => redis.stop());
  beforeEach(async () => void (proxy = await startProxy(redis.port)));
  afterEach(() => proxy.stop());

  function open() {
    const socket = connect(proxy.port, '127.0.0.1').setEncoding('utf8');
    let received = '';
    socket.on('data', (text: string) => (received += text)).on('error', () => undefined);
    return {
      send: (command: string) => socket.write(`${command}\r\n`),
      reply: async () => String(await once(socket, 'data')),
      transcript: new Promise((resolve) => socket.on('close', () => resolve(received))),
    };
  }

  it('drops the reply to a matching request, which Redis has run', async () => {
    const dropped = proxy.dropNextReply((request) => request.includes('INCR'));
    const client = open();
    client.send('PING');
    await client.reply();
    client.send('INCR dropped');
    await dropped;

    expect(await client.transcript).toBe('+PONG\r\n');
    expect(await redis.call('GET', 'dropped')).toBe('1');
  });

  it('keeps the order of bytes when a delay shrinks', async () => {
    proxy.delay(100, 'replies');
    const client = open();
    const start = performance.now();
    client.send('INCR delayed');
    await waitFor(() => redis.call('GET', 'delayed'), 'Redis to reply');
    await nextTurn();
    proxy.delay(0);
    client.send('QUIT');

    expect(await client.transcript).toBe(':1\r\n+OK\r\n');
    expect(performance.now() - start).toBeGreaterThanOrEqual(100);
  });

  it('swallows bytes in a black hole, and drops that connection when healed', async () => {
    proxy.blackHole();
    const client = open();
    client.send('INCR swallowed');
    await redis.call('BLPOP', 'nothing', 0.1);
    proxy.heal();

    expect(await client.transcript).toBe('');
    expect(await redis.call('GET', 'swallowed')).toBeNull();
  });

  it('refuses connections until it is healed', async () => {
    proxy.refuse();
    expect(await open().transcript).toBe('');

    proxy.heal();
    const client = open();
    client.send('PING');
    expect(await client.reply()).toBe('+PONG\r\n');
  });
});
