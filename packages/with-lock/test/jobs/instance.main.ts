// An instance whose clock is off, with a job that is due each second. It reports each run and log line.
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Cron, ScheduleModule } from '@nestjs/schedule';
import { OncePerTick, OnOneInstance, RedisLockModule } from 'nestjs-with-lock';

export type Order = 'boot with @OncePerTick' | 'boot with @OnOneInstance' | 'close';
export type Report = { ran: number } | { logged: string } | { obeyed: Order };

const { REDIS_URL, CLOCK_OFFSET } = process.env;
const report = (message: Report) => void process.send!(message);

const realNow = Date.now;
const now = () => realNow() + Number(CLOCK_OFFSET);
globalThis.Date = new Proxy(Object.assign(Date, { now }), {
  construct: (Real, args: [number] | []) => Reflect.construct(Real, args.length ? args : [now()]),
});

/** Passes the second in which the schedule fired, since a run may begin much later. */
function WithSecond(_: object, __: string, descriptor: PropertyDescriptor) {
  const method = descriptor.value;
  descriptor.value = function (this: unknown) {
    return method.call(this, Math.floor(now() / 1000));
  };
}

class EachTick {
  @Cron('* * * * * *')
  @WithSecond
  @OncePerTick()
  async run(second: number) {
    report({ ran: second });
  }
}

class Leading {
  @Cron('* * * * * *')
  @WithSecond
  @OnOneInstance()
  async run(second: number) {
    report({ ran: second });
  }
}

function boot(job: typeof EachTick) {
  @Module({
    imports: [ScheduleModule.forRoot(), RedisLockModule.forRoot({ redis: REDIS_URL })],
    providers: [job],
  })
  class Root {}
  const write = (line: unknown) => report({ logged: String(line) });
  return NestFactory.createApplicationContext(Root, {
    logger: { log: () => undefined, warn: write, error: write },
  });
}

let app: { close(): Promise<void> };
async function obey(order: Order) {
  if (order === 'close') await app.close();
  else app = await boot(order === 'boot with @OncePerTick' ? EachTick : Leading);
  report({ obeyed: order });
}

process.on('message', (order: Order) => void obey(order));
console.log('ready');
