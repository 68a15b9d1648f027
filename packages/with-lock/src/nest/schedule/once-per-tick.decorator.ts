import { decorateJob } from '../leader/decorate-job.js';
import type { OnOneInstanceDecorator } from '../leader/on-one-instance.decorator.js';
import type { OncePerTickOptions } from '../options/options.js';
import { JobRun } from './job-run.js';
import { jobOf } from './jobs.js';

/**
 * Runs each tick of a `@Cron` or an `@Interval` on one instance, under a lock. Elsewhere the call
 * gives `undefined`. The key is `Class.method` by default.
 *
 * @example
 * ```ts
 * @Cron('0 2 * * *')
 * @OncePerTick()
 * async export(): Promise<void> {}
 * ```
 */
export function OncePerTick(key?: string, options?: OncePerTickOptions): OnOneInstanceDecorator;
export function OncePerTick(options: OncePerTickOptions): OnOneInstanceDecorator;
export function OncePerTick(
  first?: string | OncePerTickOptions,
  second?: OncePerTickOptions,
): OnOneInstanceDecorator {
  const hasOnlyOptions = typeof first === 'object' && !Array.isArray(first) && !second;
  const [key, options = {}] = hasOnlyOptions ? [undefined, first] : [first, second];
  return decorateJob(
    '@OncePerTick',
    key,
    options,
    ({ engine, declared, instance, method, work }) => {
      const job = jobOf(instance, method, declared);
      return new JobRun(engine, job.key, job.site, work).start(job.ticks?.at(Date.now()) ?? 'none');
    },
  );
}
