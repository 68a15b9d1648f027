// A Nest server with one route, which adds to a counter under the lock of one contender.
import type { AddressInfo, Server } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { DynamicModule } from '@nestjs/common';
import { Controller, Get, Param, Post } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { RedisAddress, Setting } from '../contenders/contender.js';
import { CONTENDERS, type ContenderName } from '../contenders/contenders.js';

export interface RouteOrder {
  readonly contender: ContenderName;
  readonly redis: RedisAddress;
  readonly setting: Setting;
}

const order = JSON.parse(process.argv[2]!) as RouteOrder;
let contended = 0;

/** For the user `contended`, it loses updates unless the lock excludes. For others it does nothing. */
async function earn(userId: string): Promise<void> {
  if (userId !== 'contended') return;
  const before = contended;
  await nextTurn();
  contended = before + 1;
}

@Controller()
class Counter {
  @Get('contended')
  count(): number {
    return contended;
  }
}

async function withDecorator(): Promise<Partial<DynamicModule>> {
  const { RedisLockModule, WithLock } = await import('nestjs-with-lock');
  @Controller()
  class Points {
    @Post('earn/:userId')
    @WithLock('balance:<userId>')
    earn(@Param('userId') userId: string): Promise<void> {
      return earn(userId);
    }
  }
  const imports = [RedisLockModule.forRoot({ redis: order.redis.url })];
  return { imports, controllers: [Points, Counter] };
}

async function byHand(): Promise<Partial<DynamicModule>> {
  const connect = await CONTENDERS[order.contender].load();
  const { withLock } = await connect(order.redis, order.setting);
  @Controller()
  class Points {
    @Post('earn/:userId')
    earn(@Param('userId') userId: string): Promise<void> {
      return withLock(userId, () => earn(userId));
    }
  }
  return { controllers: [Points, Counter] };
}

const parts = await (order.contender === 'with-lock' ? withDecorator() : byHand());
const app = await NestFactory.create(
  { module: class Root {}, ...parts },
  { logger: ['error', 'warn'] },
);
const server = (await app.listen(0, '127.0.0.1')) as Server;

process.on('message', () => {
  const { user, system } = process.cpuUsage();
  process.send?.(user + system);
});
// Exiting, unlike being killed, also writes the CPU profile.
process.once('disconnect', () => process.exit());
process.send?.(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
