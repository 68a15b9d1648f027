// A Nest server with one route, which adds to a counter under the lock of one contender.
import type { AddressInfo, Server } from 'node:net';
import { setImmediate } from 'node:timers/promises';
import type { DynamicModule } from '@nestjs/common';
import { Controller, Get, Param, Post } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { RedisAddress, Setting } from '../contenders/contender.js';
import { CONTENDERS, type ContenderName } from '../contenders/contenders.js';
import { loadVersion, type Version } from '../contenders/with-lock.js';

export interface RouteOrder {
  readonly contender: ContenderName;
  readonly redis: RedisAddress;
  readonly setting: Setting;
}

let contended = 0;

/** Gives the server's URL. */
export async function serveRoute(order: RouteOrder): Promise<string> {
  const { contender, redis } = order;
  const hasDecorator = contender === 'with-lock' || contender === 'released';
  const parts = await (hasDecorator ? withDecorator(contender, redis) : byHand(order));
  const app = await NestFactory.create(
    { module: class Root {}, ...parts },
    { logger: ['error', 'warn'] },
  );
  const server = (await app.listen(0, '127.0.0.1')) as Server;
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** For the user `contended`, it loses updates unless the lock excludes. For others it does nothing. */
async function earn(userId: string): Promise<void> {
  if (userId !== 'contended') return;
  const before = contended;
  await setImmediate();
  contended = before + 1;
}

@Controller()
class Counter {
  @Get('contended')
  count(): number {
    return contended;
  }
}

async function withDecorator(
  version: Version,
  redis: RedisAddress,
): Promise<Partial<DynamicModule>> {
  const { library, options } = await loadVersion(version);
  const { RedisLockModule, WithLock } = library;
  @Controller()
  class Points {
    @Post('earn/:userId')
    @WithLock('balance:<userId>')
    earn(@Param('userId') userId: string): Promise<void> {
      return earn(userId);
    }
  }
  const imports = [RedisLockModule.forRoot({ redis: redis.url, ...options })];
  return { imports, controllers: [Points, Counter] };
}

async function byHand({ contender, redis, setting }: RouteOrder): Promise<Partial<DynamicModule>> {
  const connect = await CONTENDERS[contender].load();
  const { withLock } = await connect(redis, setting);
  @Controller()
  class Points {
    @Post('earn/:userId')
    earn(@Param('userId') userId: string): Promise<void> {
      return withLock(userId, () => earn(userId));
    }
  }
  return { controllers: [Points, Counter] };
}
