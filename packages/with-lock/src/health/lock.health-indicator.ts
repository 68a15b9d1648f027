import { Inject, Injectable } from '@nestjs/common';
import type { HealthIndicatorResult } from '@nestjs/terminus';
import { LockError } from '../common/errors.js';
import { ignore } from '../common/ignore.js';
import type { LockEngine } from '../lock/engine.js';
import { LOCK_ENGINE } from '../nest/common/tokens.js';

const PROBE = { name: 'health', caller: 'LockHealthIndicator', wait: 0 };

/** For `@nestjs/terminus`. List it among the providers of the module with your health controller. */
@Injectable()
export class LockHealthIndicator {
  private readonly engine: LockEngine;

  // The parameter is `unknown` to keep the engine's type out of the public API.
  constructor(@Inject(LOCK_ENGINE) engine: unknown) {
    this.engine = engine as LockEngine;
  }

  /** Takes and releases a real lock on each primary. The result names no host and no key. */
  async isHealthy<const Key extends string = 'lock'>(
    key: Key = 'lock' as Key,
  ): Promise<HealthIndicatorResult<Key>> {
    const outcome = await this.probe();
    const weakened = this.engine.admin.limitations().map(({ text }) => text);
    const details = { ...outcome, ...(weakened.length > 0 && { weakened }) };
    return { [key]: details } as HealthIndicatorResult<Key>;
  }

  private async probe(): Promise<
    { status: 'up' } | { status: 'down'; code: string; message: string }
  > {
    const keys = this.engine.admin.healthKeys().sort();
    try {
      await this.engine.run({ keys, site: PROBE, work: ignore, signal: undefined });
      return { status: 'up' };
    } catch (error) {
      if (!(error instanceof LockError)) throw error;
      return { status: 'down', code: error.code, message: error.message };
    }
  }
}
