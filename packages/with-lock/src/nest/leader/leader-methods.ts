import type { LockKeyError } from '../../common/errors.js';
import { describeValue } from '../../common/text.js';
import { toKey } from '../../keys/key-list.js';
import type { CallSite } from '../../lock/support/runtime.js';
import { prototypesOf } from '../common/discovery.js';
import { refuseObservable } from '../handlers/is-stream.js';
import { JOB_RULES, LEADER_RULES, readOptions } from '../options/option-rules.js';
import type { OncePerTickOptions } from '../options/options.js';

const LEADER_METHODS = Symbol.for('nestjs-with-lock:leader-methods');

/** What one `@Leader`, `@OnOneInstance` or `@OncePerTick` declares. */
export interface DeclaredLeader {
  readonly decorator: '@Leader' | '@OnOneInstance' | '@OncePerTick';
  readonly key: string;
  readonly hasDefaultKey: boolean;
  readonly site: CallSite;
}

/** What `LEADERS` injects. */
export interface LeaderRegistry {
  /** Called for each new object with `@Leader`. */
  register(instance: object): void;
}

type LeaderMethods = Map<string | symbol, DeclaredLeader>;

export function readDeclaration(
  decorator: DeclaredLeader['decorator'],
  given: unknown,
  options: OncePerTickOptions,
  caller: string,
): DeclaredLeader {
  const hasDefaultKey = decorator !== '@Leader' && (given === undefined || given === null);
  const key = readKey(hasDefaultKey ? caller : given);
  const rules = decorator === '@OncePerTick' ? JOB_RULES : LEADER_RULES;
  const { name = key, ...others } = readOptions(options, rules);
  const refuseResult = (result: unknown): Error | undefined =>
    refuseObservable(result, caller, 'Make it an async method.');
  return { decorator, key, hasDefaultKey, site: { ...others, name, caller, refuseResult } };
}

export function declareLeader(
  prototype: object,
  method: string | symbol,
  leader: DeclaredLeader,
): void {
  const methods = declaredOn(prototype);
  if (methods.has(method))
    throw new TypeError(
      'A method can lead on one key only, with one of @Leader, @OnOneInstance and @OncePerTick.',
    );
  Reflect.defineMetadata(LEADER_METHODS, methods.set(method, leader), prototype);
}

/** An object's methods with one of these decorators, inherited ones too. A subclass's decorator replaces its base's. */
export function leaderMethodsOf(instance: unknown): LeaderMethods {
  const baseFirst = prototypesOf(instance).reverse();
  return new Map(baseFirst.flatMap((prototype) => [...declaredOn(prototype)]));
}

function declaredOn(prototype: object): LeaderMethods {
  const methods = Reflect.getOwnMetadata(LEADER_METHODS, prototype) as LeaderMethods | undefined;
  return methods ?? new Map();
}

function readKey(key: unknown): string {
  if (typeof key !== 'string' || /<.*>/.test(key)) {
    const given = typeof key === 'string' ? 'has a placeholder' : `is ${describeValue(key)}`;
    throw new TypeError(
      `The key must be one fixed string, but ${given}. For a key that is made at run time, use RedisLockService.lead().`,
    );
  }
  try {
    return toKey(key);
  } catch (error) {
    throw new TypeError((error as LockKeyError).detail);
  }
}
