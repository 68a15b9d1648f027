import { givenNames, readProperties } from '../../common/properties.js';
import { describeValue, quote } from '../../common/text.js';
import type { LockStore } from '../../lock/store/admin.js';
import type { EngineSettings } from '../../lock/support/runtime.js';
import type { RedisStoreSettings } from '../../redis/supervisor/supervisor.js';
import type { Rule } from './option-values.js';
import { count, flagOrText, matching, oneOf, time, timeOrForever } from './option-values.js';
import type { RedisLockModuleOptions } from './options.js';

/** The options that one decorator or method takes. */
export interface Rules {
  readonly known: ReadonlyMap<string, Rule>;
  /** For an option that is valid elsewhere, why it is not here. */
  readonly refused: ReadonlyMap<string, string>;
}

type TimeName =
  'ttl' | 'wait' | 'minHold' | 'maxHold' | 'redisTimeout' | 'shutdownTimeout' | 'restartGrace';
type CountName = 'limit' | 'weight' | 'maxWaiters' | 'confirmReplicas';

/** Options as `readOptions` gives them: each time and each count is a number. */
export type Normalised<Options> = {
  [Name in keyof Options]: Name extends TimeName | CountName | 'leaders' | 'transactions'
    ? Exclude<Options[Name], string>
    : Options[Name];
};

/** A shorter lease is over before a round trip. Such a number is nearly always meant as seconds. */
const SHORTEST_TTL = 10;
/** Holders with a `minHold` may have a lease each, and a key's leases are stored in one string. */
const LARGEST_LIMIT = 1000;

const FLAG = oneOf(true, false);

const LEASE = {
  ttl: time(SHORTEST_TTL),
  name: matching('a non-empty string', (value) => typeof value === 'string' && value !== ''),
  fenced: FLAG,
};
const CALL = {
  ...LEASE,
  wait: timeOrForever,
  minHold: time(0),
  maxHold: time(1),
  limit: count(1, LARGEST_LIMIT),
  weight: count(1, LARGEST_LIMIT),
  mode: oneOf('shared', 'exclusive'),
};
const HANDLER = matching(
  "'skip' or a function",
  (value) => value === 'skip' || typeof value === 'function',
);
const NESTING = { reentrant: FLAG, onLost: oneOf('return') };
const WORK = { ...NESTING, onBusy: HANDLER, onUnavailable: HANDLER, singleFlight: FLAG };
const SIGNAL = { signal: matching('an AbortSignal', (value) => value instanceof AbortSignal) };

export const DECORATOR_RULES = rules({ ...CALL, ...WORK, observable: FLAG });
export const COMPUTED_RULES = rules(
  { ...CALL, ...WORK },
  { observable: "It must be known before a call. Declare the method's return type as Observable." },
);
export const WITH_LOCK_RULES = rules({ ...CALL, ...WORK, ...SIGNAL });
export const ACQUIRE_RULES = rules(
  { ...CALL, ...SIGNAL },
  {
    reentrant:
      'A handle runs no work, so no call is beneath it and none could enter its keys. Use withLock.',
    onLost: 'A handle runs no work whose result could be returned. Use withLock.',
    onUnavailable: 'A handle has no result to replace. Catch the error, or use withLock.',
    singleFlight: 'A handle has no result to share. Use withLock.',
  },
);
export const LEADER_RULES = rules({ ...LEASE, maxHold: CALL.maxHold });
export const JOB_RULES = rules({ ...LEASE, maxHold: CALL.maxHold, wait: time(0) });
export const TICKET_RULES = rules({
  ...LEASE,
  maxHold: CALL.maxHold,
  wait: CALL.wait,
  ...NESTING,
  ...SIGNAL,
});

const MODULE_RULES = rules({
  // The store reads it, and says what is wrong with it.
  redis: (_name, source) => source,
  store: matching(
    'a store such as new MemoryLockStore()',
    (value) => typeof (value as Partial<LockStore> | null)?.open === 'function',
  ),
  credentials: matching('a function', (value) => typeof value === 'function'),
  prefix: matching('a string', (value) => typeof value === 'string'),
  ttl: LEASE.ttl,
  wait: CALL.wait,
  redisTimeout: time(1),
  maxWaiters: count(1),
  shutdownTimeout: time(0),
  restartGrace: time(0),
  confirmReplicas: count(0),
  leaders: flagOrText,
  transactions: flagOrText,
});

/**
 * Gives the options with times and counts as numbers, and never changes its argument. Throws a
 * `TypeError` that names the first wrong or unknown option. `undefined` means unset.
 */
export function readOptions<Options>(options: Options, rules: Rules): Normalised<Options> {
  if (typeof options !== 'object' || options === null) {
    throw new TypeError(`The lock's options must be an object, but are ${describeValue(options)}.`);
  }
  if ('then' in options)
    throw new TypeError("The lock's options are a promise, and must be given at once.");
  for (const name of givenNames(options))
    if (!rules.known.has(name)) throw unknownOption(name, rules);
  const read = readProperties(options, rules.known.keys());
  for (const name in read) read[name] = rules.known.get(name)?.(name, read[name]);
  checkCombination(read);
  return read as Normalised<Options>;
}

export type Settings = EngineSettings & Omit<RedisStoreSettings, 'redis' | 'credentials'>;

/** Checks the module's options, and fills in the defaults. */
export function toSettings(given: Partial<RedisLockModuleOptions>): Settings {
  const options = readOptions(given, MODULE_RULES);
  const { ttl = 10_000, redisTimeout = 2000 } = options;
  return {
    prefix: options.prefix ?? 'lock:',
    ttl,
    wait: options.wait ?? 15_000,
    redisTimeout,
    storeTimeout: redisTimeout,
    maxWaiters: options.maxWaiters ?? 10_000,
    shutdownTimeout: options.shutdownTimeout ?? 10_000,
    restartGrace: options.restartGrace ?? 10_000,
    confirmReplicas: options.confirmReplicas ?? 0,
    leaders: options.leaders ?? true,
  };
}

export function wrapsLibraries(options: Partial<RedisLockModuleOptions>): boolean {
  return readOptions(options, MODULE_RULES).transactions ?? true;
}

export function toStoreSettings(options: RedisLockModuleOptions): RedisStoreSettings {
  const read = readOptions(options, MODULE_RULES);
  return { ...toSettings(read), redis: read.redis, credentials: read.credentials };
}

function rules(known: Record<string, Rule>, refused: Record<string, string> = {}): Rules {
  return { known: new Map(Object.entries(known)), refused: new Map(Object.entries(refused)) };
}

function unknownOption(name: string, { known, refused }: Rules): TypeError {
  const advice = refused.get(name) ?? `There are: ${[...known.keys()].join(', ')}.`;
  return new TypeError(`The lock has no option ${quote(name)} here. ${advice}`);
}

function checkCombination(options: Record<string, unknown>): void {
  const { limit, weight, mode } = options as { limit?: number; weight?: number; mode?: string };
  if (options.singleFlight && limit !== undefined && limit > 1) {
    throw new TypeError(
      "The lock options singleFlight and limit don't go together: the first runs one call for all, and the second several. Give one of them.",
    );
  }
  if (mode === 'shared' && limit !== undefined) {
    throw new TypeError(
      "The lock options mode: 'shared' and limit don't go together: the first lets in any number of holders, and the second only so many. Give one of them.",
    );
  }
  if (weight === undefined) return;
  if (limit === undefined) {
    throw new TypeError(
      'The lock option weight needs a limit: it says how many of its permits the call takes.',
    );
  }
  if (weight > limit) {
    throw new TypeError(
      `The lock option weight is ${weight} and the limit only ${limit}, so the call could never run.`,
    );
  }
}
