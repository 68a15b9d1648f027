// A process that has not moved yet. It is a program of its own because murlock loads Nest with
// require(), which jest cannot do for an ES module.
// Each 'try' message makes one attempt on user 42 and answers 'held' or 'refused'.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { NestFactory } from '@nestjs/core';
import { Redis } from 'ioredis';

const [kind, url] = process.argv.slice(2);
const TTL = 20_000;

async function murlock(lockKeyPrefix, ...keyParts) {
  const { MurLock, MurLockModule } = await import('murlock');
  class PointsService {
    earn(userId, work) {
      return work();
    }
  }
  const { prototype } = PointsService;
  const method = Object.getOwnPropertyDescriptor(prototype, 'earn');
  Object.defineProperty(prototype, 'earn', MurLock(TTL, ...keyParts)(prototype, 'earn', method));

  const options = { redisOptions: { url }, wait: 1, maxAttempts: 1, lockKeyPrefix };
  const app = await NestFactory.createApplicationContext(
    {
      module: class OldModule {},
      imports: [MurLockModule.forRoot(options)],
      providers: [PointsService],
    },
    { logger: false },
  );
  return (work) => app.get(PointsService).earn('42', work);
}

/** Version 4 calls it `unlock`; the later ones call it `release`. */
function redlock(Redlock, { release = 'release', client = {}, settings = {} } = {}) {
  const locks = new Redlock([new Redis(url, client)], { retryCount: 0, ...settings });
  return async (work) => {
    const lock = await locks.acquire(['locks:balance:42'], TTL);
    await work();
    await lock[release]();
  };
}

function setNx() {
  const redis = new Redis(url, { keyPrefix: 'shop:' });
  const deleteOwnKey = `
    if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('DEL', KEYS[1]) end
    return 0`;
  return async (work) => {
    const token = randomUUID();
    if (!(await redis.set('mutex:balance:42', token, 'EX', TTL / 1000, 'NX'))) {
      throw new Error('The key is taken');
    }
    await work();
    if (!(await redis.eval(deleteOwnKey, 1, 'mutex:balance:42', token))) {
      throw new Error('The lock was lost');
    }
  };
}

const sesamecare = async (options) =>
  redlock((await import('@sesamecare-oss/redlock')).Redlock, options);

const withLock = await {
  murlock: () => murlock('default', 'userId'),
  'murlock with custom keys': () => murlock('custom', 'balance', 'userId'),
  'redlock 4': async () => redlock((await import('redlock')).default, { release: 'unlock' }),
  'redlock 5': async () => redlock((await import('redlock5')).default),
  '@sesamecare-oss/redlock': () => sesamecare(),
  '@sesamecare-oss/redlock on a client of database 3': () => sesamecare({ client: { db: 3 } }),
  '@sesamecare-oss/redlock with db: 3': () => sesamecare({ settings: { db: 3 } }),
  'SET NX': setNx,
}[kind]();

process.on('message', (message) => {
  if (message !== 'try') return;
  let held = false;
  const work = () => {
    held = true;
    process.send('held');
    return once(process, 'message');
  };
  withLock(work).then(
    () => process.send('released'),
    (error) => process.send(held ? `failed to release: ${error}` : 'refused'),
  );
});
console.log('ready');
