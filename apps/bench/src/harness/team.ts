import { now } from '../clock.js';
import { LIMIT, type RedisAddress, type Setting } from '../contenders/contender.js';
import { CONTENDERS, type ContenderName } from '../contenders/contenders.js';
import type { Load } from '../worker/closed-loop.js';
import { assertExcluded, countOverlaps } from './exclusion.js';
import { toFigures, type Figures, type Round } from './figures.js';
import { mergeHolds } from './hold-log.js';
import type { Site } from './site.js';
import { WorkerProcess } from './worker-process.js';

/** Time for an order to reach every process, so that all start together. */
const HEAD_START = 10;

/**
 * Callers that contend join over this long. If all began at once, those of a polling lock would
 * retry in step for ever after, and all but one would lose each time.
 */
const LEAD_IN = 100;

/** The processes of one contender. */
export class Team implements AsyncDisposable {
  readonly workers: readonly WorkerProcess[];

  /** @param profile What the paths of their CPU profiles start with. */
  constructor(
    private readonly contender: ContenderName,
    processes: number,
    private readonly redis: RedisAddress,
    profile?: string,
  ) {
    this.workers = Array.from(
      { length: processes },
      (_, index) => new WorkerProcess(profile && `${profile}.${contender}.${index}`),
    );
  }

  async connect(setting: Setting = {}, apps: number = 1): Promise<void> {
    const order = { contender: this.contender, redis: this.redis, setting, apps };
    await Promise.all(this.workers.map((worker) => worker.run('connect', order)));
  }

  /** Runs one round. Throws if the lock let in more holders than it should. */
  async measure(load: Load, seconds: number, site: Site): Promise<Figures> {
    const [round, redisCpu] = await site.meter(() => this.run(load, seconds));
    this.check(load, round);
    return toFigures(round, redisCpu);
  }

  async run(load: Load, seconds: number): Promise<Round> {
    const leadIn = load.keys === 'distinct' ? 0 : LEAD_IN;
    const startAt = now() + HEAD_START + leadIn;
    const holds = mergeHolds(
      await Promise.all(
        this.workers.map((worker, processIndex) =>
          worker.run('closedLoop', { load, processIndex, leadIn, startAt, seconds }),
        ),
      ),
    );
    return { holds, startAt, seconds };
  }

  /** Makes callers meet on one key. On distinct keys alone, a lock that did nothing would pass. */
  async proveExclusion(): Promise<void> {
    const load: Load = { processes: this.workers.length, callers: 3, keys: 'one', work: '1 ms' };
    this.check(load, await this.run(load, 0.02));
  }

  /** A semaphore that let in only one holder at a time would pass the exclusion check. */
  async proveSharing(load: Load): Promise<void> {
    const round = await this.run(load, 0.1);
    this.check(load, round);
    if (countOverlaps(round.holds) === 0) throw new Error(`${this.label} never shared the key`);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all(this.workers.map((worker) => worker[Symbol.asyncDispose]()));
  }

  private get label(): string {
    return CONTENDERS[this.contender].label;
  }

  private check({ hasLimit }: Load, { holds }: Round): void {
    assertExcluded(this.label, holds, hasLimit ? LIMIT : 1);
  }
}
