// docs/migrating.md quotes this file.
import { Injectable } from '@nestjs/common';
import { RedisLockModule, WithLock } from 'nestjs-with-lock';

type Work = () => Promise<void>;

export function afterMurlock(url: string) {
  @Injectable()
  class PointsService {
    // Was @MurLock(5000, 'userId'), on the method `earn` of the class `PointsService`.
    @WithLock('PointsService:earn:<userId>')
    earn(userId: string, work: Work) {
      return work();
    }
  }
  return {
    imports: [RedisLockModule.forRoot({ redis: url, prefix: '' })],
    providers: [PointsService],
  };
}

export function afterCustomMurlock(url: string) {
  @Injectable()
  class PointsService {
    // Was @MurLock(5000, 'balance', 'userId'), with lockKeyPrefix: 'custom'.
    @WithLock('balance:<userId>')
    earn(userId: string, work: Work) {
      return work();
    }
  }
  return {
    imports: [RedisLockModule.forRoot({ redis: url, prefix: '' })],
    providers: [PointsService],
  };
}

export function afterRedlock(url: string) {
  @Injectable()
  class PointsService {
    // Was redlock.acquire([`locks:balance:${userId}`], 5000).
    @WithLock('locks:balance:<userId>')
    earn(userId: string, work: Work) {
      return work();
    }
  }
  return {
    imports: [RedisLockModule.forRoot({ redis: url, prefix: '' })],
    providers: [PointsService],
  };
}

export function afterSetNx(url: string) {
  const { hostname: host, port } = new URL(url);
  @Injectable()
  class PointsService {
    // Was SET mutex:balance:<userId> token NX EX 5, on a client with keyPrefix: 'shop:'.
    @WithLock('balance:<userId>')
    earn(userId: string, work: Work) {
      return work();
    }
  }
  const redis = { host, port: Number(port), keyPrefix: 'shop:' };
  return {
    imports: [RedisLockModule.forRoot({ redis, prefix: 'mutex:' })],
    providers: [PointsService],
  };
}
