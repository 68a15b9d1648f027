import { Body, Controller, Param, Post } from '@nestjs/common';
import { Redis } from 'ioredis';
import { WithLock } from 'nestjs-with-lock';

interface ReadBack {
  value: string | null;
}

@Controller()
export class CacheController {
  constructor(private readonly cache: Redis) {}

  @Post('unlocked/cache/:name')
  async setGetDelete(@Param('name') name: string, @Body('value') value: string): Promise<ReadBack> {
    await this.cache.set(`cache:${name}`, value);
    const readBack = await this.cache.get(`cache:${name}`);
    await this.cache.del(`cache:${name}`);
    return { value: readBack };
  }

  @Post('locked/cache/:name')
  @WithLock('cache:<name>', { fenced: false })
  locked(@Param('name') name: string, @Body('value') value: string): Promise<ReadBack> {
    return this.setGetDelete(name, value);
  }
}
