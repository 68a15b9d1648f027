import { afterAll, beforeAll, beforeEach } from '@jest/globals';
import { LockProcess } from '../support/lock-process.js';
import { RedisStage } from '../support/redis-stage.js';
import type { AppOptions } from '../support/stage.js';
import type { Topology } from '../support/topologies.js';

/** A rolling deploy: today's apps, beside one process of the released version. */
export class MixedStage<T extends Topology = Topology> extends RedisStage<T> {
  released!: LockProcess;

  constructor(start: () => Promise<T>, library: string) {
    super(start);
    beforeAll(async () => {
      this.released = await LockProcess.start(
        this.topology.target(),
        { shutdownTimeout: 0 },
        library,
      );
    });
    beforeEach(() => this.rebootReleased());
    afterAll(() => this.released.kill());
  }

  rebootReleased(options: AppOptions = {}): Promise<void> {
    return this.released.run('reboot', { prefix: this.prefix, shutdownTimeout: 0, ...options });
  }
}
