import { setTimeout as sleep } from 'node:timers/promises';
import { ConsoleLogger, type LoggerService, type Type } from '@nestjs/common';
import { Cron } from '@nestjs/schedule';
import { OncePerTick } from 'nestjs-with-lock';
import { now } from '../clock.js';
import type { TickEvent } from '../history/events.js';
import type { Recorder } from '../history/recorder.js';
import { JOB } from '../settings.js';
import type { Briefing } from './protocol.js';

const WORK = 50;
const SKIPPED = /skipped the tick of (\S+Z): /;

/** A job with `@OncePerTick` that is due each second. It records its runs, and the log's lines on skipped ticks. */
export class TickingJob {
  readonly provider: Type;
  readonly logger: LoggerService;
  private readonly calls = new Set<Promise<unknown>>();
  private isResting = false;

  constructor(
    private readonly briefing: Briefing,
    private readonly record: Recorder,
  ) {
    const ran = (tick: number): void => this.note('ran', tick);
    const fired = (call: (tick: number) => Promise<unknown>): Promise<unknown> => this.fired(call);
    // A run may begin long after its tick, so the tick is read when the schedule fires.
    const WithTick: MethodDecorator = (_, __, descriptor: PropertyDescriptor) => {
      const method = descriptor.value as (tick: number) => Promise<unknown>;
      descriptor.value = function (this: unknown) {
        return fired((tick) => method.call(this, tick));
      };
    };
    class Job {
      @Cron('* * * * * *')
      @WithTick
      @OncePerTick(JOB.key)
      async run(tick: number): Promise<void> {
        ran(tick);
        await sleep(WORK);
      }
    }
    this.provider = Job;

    const log = new ConsoleLogger();
    this.logger = {
      log: () => undefined,
      error: (...line: [unknown]) => log.error(...line),
      warn: (...line: [unknown]) => {
        const [, time] = SKIPPED.exec(String(line[0])) ?? [];
        if (time) this.note('skipped', Date.parse(time));
        log.warn(...line);
      },
    };
  }

  /** Lets the ticks in progress end, and takes no more. */
  async rest(): Promise<void> {
    this.isResting = true;
    await Promise.allSettled(this.calls);
  }

  private async fired(call: (tick: number) => Promise<unknown>): Promise<void> {
    if (this.isResting) return;
    const calling = call(Math.floor(Date.now() / JOB.period) * JOB.period);
    this.calls.add(calling);
    await calling.finally(() => this.calls.delete(calling));
  }

  private note(was: TickEvent['was'], tick: number): void {
    const { worker, process } = this.briefing;
    const at = now();
    this.record({ type: 'tick', was, tick, dueAt: at - (Date.now() - tick), at, worker, process });
  }
}
