import type { Redis } from 'ioredis';
import { WithLock } from 'nestjs-with-lock';

export class ReportCache {
  constructor(
    private readonly cache: Redis,
    private readonly render: (id: string) => Promise<string>,
  ) {}

  async get(id: string): Promise<string> {
    return (await this.cache.get(`report:${id}`)) ?? this.fill(id);
  }

  @WithLock('fill-report:<id>', { singleFlight: true })
  private async fill(id: string): Promise<string> {
    const filled = await this.cache.get(`report:${id}`);
    if (filled !== null) return filled;
    const report = await this.render(id);
    await this.cache.set(`report:${id}`, report, 'EX', 300);
    return report;
  }
}
