// Prints what the decorator makes of this file, as each compiler has rewritten it.
import 'reflect-metadata';
import { Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { currentLock, RedisLockModule, WithLock } from 'nestjs-with-lock';
import { defer, isObservable, lastValueFrom, Observable } from 'rxjs';

const Traced: MethodDecorator = (_target, _name, descriptor: PropertyDescriptor) => {
  const method = descriptor.value;
  descriptor.value = function (this: unknown, ...args: unknown[]) {
    return method.apply(this, args);
  };
};

@Injectable()
class Points {
  static readonly unit = 'point';
  readonly #history: unknown[] = [];

  @WithLock('<userId>/<order.id>')
  @Traced
  async named(userId: string, order: { id: number }, note = `${Points.unit})`) {
    this.#history.push(userId, order, note, import.meta.url);
    return currentLock().keys;
  }

  @Traced
  @WithLock('<userId>')
  async destructured({ userId, ...rest }: { userId: string }) {
    this.#history.push(userId, rest);
    return currentLock().keys;
  }

  @WithLock('stream:<0>')
  stream(id: string): Observable<unknown> {
    return defer(async () => [id, ...currentLock().keys]);
  }
}

@Module({
  imports: [RedisLockModule.forRoot({ redis: process.env.REDIS_URL!, wait: 0 })],
  providers: [Points],
})
class AppModule {}

const app = await NestFactory.createApplicationContext(AppModule, { logger: false });
const points = app.get(Points);
const stream = points.stream('s');
const calls = [
  points.named('u', { id: 1 }),
  points.destructured({ userId: 'd' }),
  isObservable(stream) ? lastValueFrom(stream) : stream,
];
const results = await Promise.allSettled(calls);
console.log(
  JSON.stringify(
    results.map((result) => ('value' in result ? result.value : result.reason.message)),
  ),
);
await app.close();
