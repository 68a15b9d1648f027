import { prototypesOf } from '../common/discovery.js';
import type { CronSchedule } from './schedule.js';
import type { Tick, Ticks } from './tick.js';

/** How late a schedule may fire, as after a blocked event loop, and still run its tick. */
const LONGEST_DELAY = 60_000;
const LOOK_BACKS = [1000, 4000, 16_000, LONGEST_DELAY];

// The public members of SchedulerRegistry, CronJob and Luxon's DateTime that are used here.

export interface CronRegistry {
  getCronJobs(): Map<string, CronJob>;
}

interface CronJob {
  readonly cronTime: Pick<CronSchedule, 'timeZone' | 'utcOffset'> & {
    readonly source: string | ZonedTime;
    getNextDateFrom(start: ZonedTime): ZonedTime;
  };
  nextDate(): ZonedTime;
  lastDate(): Date | null | undefined;
}

interface ZonedTime {
  plus(milliseconds: number): ZonedTime;
  valueOf(): number;
}

export function isCronRegistry(provider: unknown): provider is CronRegistry {
  // A provider of the app's own may have one of these names too.
  return prototypesOf(provider).some((prototype) =>
    ['getCronJobs', 'addInterval', 'deleteTimeout'].every((name) => Object.hasOwn(prototype, name)),
  );
}

/** Asks the scheduler's own job when it was due, so that the two never read an expression or a time zone differently. */
export class CronTicks implements Ticks {
  /** @param registries None in an app without `ScheduleModule`. */
  constructor(
    private readonly schedule: CronSchedule,
    private readonly registries: readonly CronRegistry[],
    private readonly caller: string,
  ) {}

  at(now: number): Tick | 'late' | 'none' {
    const jobs = this.findJobs();
    const tick = jobs[0] && latestTick(jobs[0], now);
    if (tick) return tick;
    const hasJustFired = jobs.some((job) => now - Number(job.lastDate() ?? 0) < LONGEST_DELAY);
    return hasJustFired ? 'late' : 'none';
  }

  /** A `@Cron` with no name is stored under a random one. Any job with the same times will do for it. */
  private findJobs(): CronJob[] {
    const { name, cronTime } = this.schedule;
    const byName = this.registries.map((registry) => registry.getCronJobs());
    if (name) return byName.flatMap((jobs) => jobs.get(name) ?? []);
    const all = byName.flatMap((jobs) => [...jobs.values()]);
    const alike = all.filter(
      (job) =>
        job.cronTime.source.valueOf() === cronTime.valueOf() &&
        zoneOf(job.cronTime) === zoneOf(this.schedule),
    );
    if (alike.length > 0 || all.length === 0) return alike;
    throw new Error(
      `${this.caller} has @OncePerTick, and did not run: the scheduler has no job with its times. Give its @Cron a name.`,
    );
  }
}

function zoneOf({ timeZone, utcOffset }: Pick<CronSchedule, 'timeZone' | 'utcOffset'>): unknown {
  return utcOffset ?? timeZone ?? Intl.DateTimeFormat().resolvedOptions().timeZone;
}

/** The last tick that was due, unless that was too long ago. */
function latestTick(job: CronJob, now: number): Tick | undefined {
  const after = tickFinder(job);
  for (const lookBack of LOOK_BACKS) {
    let at = after(now - lookBack);
    if (at > now) continue;
    let next = after(at);
    while (next <= now) [at, next] = [next, after(next)];
    return { at, until: Math.min(next, at + LONGEST_DELAY) };
  }
  return undefined;
}

/** Gives a function that finds the first tick after a time. */
function tickFinder(job: CronJob): (time: number) => number {
  const { cronTime } = job;
  // `getNextDateFrom` works in the time zone of its argument, so start from a date in the job's own zone.
  const zoned = typeof cronTime.source === 'string' ? job.nextDate() : undefined;
  return (time) => {
    const next = zoned ? cronTime.getNextDateFrom(zoned.plus(time - +zoned)) : cronTime.source;
    return +next > time ? +next : Infinity;
  };
}
