// What the decorators of @nestjs/schedule put on a method. That package is no dependency. If it
// renamed these, a method with @OncePerTick would seem to have no schedule, which stops the boot.
const CRON_METADATA = 'SCHEDULE_CRON_OPTIONS';
const INTERVAL_METADATA = 'SCHEDULE_INTERVAL_OPTIONS';
const TIMEOUT_METADATA = 'SCHEDULE_TIMEOUT_OPTIONS';

export interface CronSchedule {
  readonly is: '@Cron';
  /** An expression, or a single date. */
  readonly cronTime: string | { valueOf(): number };
  readonly name?: string;
  readonly timeZone?: string;
  readonly utcOffset?: number;
}

export type Schedule =
  | CronSchedule
  | { readonly is: '@Interval'; readonly timeout: number }
  | { readonly is: '@Timeout' };

export function scheduleOf(instance: object, method: string | symbol): Schedule | undefined {
  const read = (key: string): object | undefined =>
    Reflect.getMetadata(key, Reflect.get(instance, method) as object) as object | undefined;
  const [cron, interval] = [read(CRON_METADATA), read(INTERVAL_METADATA)];
  if (cron) return { ...cron, is: '@Cron' } as Schedule;
  if (interval) return { ...interval, is: '@Interval' } as Schedule;
  return read(TIMEOUT_METADATA) && { is: '@Timeout' };
}
