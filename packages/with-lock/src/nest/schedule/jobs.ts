import { quote } from '../../common/text.js';
import type { CallSite } from '../../lock/support/runtime.js';
import { leaderMethodsOf, type DeclaredLeader } from '../leader/leader-methods.js';
import { CronTicks, isCronRegistry } from './cron-ticks.js';
import { IntervalTicks } from './interval-ticks.js';
import { scheduleOf } from './schedule.js';
import type { Ticks } from './tick.js';

const TICKS = Symbol.for('nestjs-with-lock:ticks');

/** One object's method with `@OncePerTick`. */
export interface Job {
  readonly key: string;
  readonly site: CallSite;
  /** Nothing for an object that is no provider, since no schedule calls that. */
  readonly ticks: Ticks | undefined;
}

/** The default key has the object's own class, so two classes that inherit the method are two jobs. */
export function jobOf(instance: object, method: string | symbol, declared: DeclaredLeader): Job {
  const caller = `${instance.constructor.name}.${String(method)}`;
  const key = declared.hasDefaultKey ? caller : declared.key;
  const name = declared.site.name === declared.key ? key : declared.site.name;
  const ticks = Reflect.getOwnMetadata(TICKS, instance, method) as Ticks | undefined;
  return { key, site: { ...declared.site, name, caller }, ticks };
}

/**
 * Gives each method with `@OncePerTick` its ticks. Throws for one that could never run as it should.
 *
 * @param providers All objects of the app.
 */
export function prepareJobs(providers: readonly unknown[]): void {
  const registries = providers.filter(isCronRegistry);
  const declarations = new Map<string, { prototype: unknown; declared: DeclaredLeader }>();
  for (const instance of providers as object[]) {
    for (const [method, declared] of leaderMethodsOf(instance)) {
      if (declared.decorator !== '@OncePerTick') continue;
      const { key, site } = jobOf(instance, method, declared);
      const refusal = (why: string): TypeError =>
        new TypeError(`@OncePerTick on ${site.caller}: ${why}`);

      const schedule = scheduleOf(instance, method);
      if (!schedule || schedule.is === '@Timeout') {
        throw refusal('It has neither @Cron nor @Interval, so it has no ticks. Use @WithLock.');
      }
      const prototype: unknown = Object.getPrototypeOf(instance);
      const other = declarations.get(key);
      if (other && (other.prototype !== prototype || other.declared !== declared)) {
        throw refusal(
          `Another job has the key ${quote(key)} too, and would take its ticks. Give each a key of its own.`,
        );
      }
      declarations.set(key, { prototype, declared });
      const ticks =
        schedule.is === '@Cron'
          ? new CronTicks(schedule, registries, site.caller)
          : new IntervalTicks(schedule.timeout);
      Reflect.defineMetadata(TICKS, ticks, instance, method);
    }
  }
}
