import { atMost } from '../../common/at-most.js';
import type { LockEngine } from '../../lock/engine.js';
import { rejectLater } from '../../lock/support/task-loop.js';
import { ENGINE_LINK } from '../common/tokens.js';

/** How long a call at boot waits for `forRootAsync` to give the options. */
const OPTIONS_TIMEOUT = 10_000;

/**
 * How an object with locked methods finds its own app's engine. It depends on nothing, so a provider that
 * the module's options depend on can have locked methods too.
 */
export class EngineLink {
  readonly kind = 'EngineLink';
  engine: LockEngine | undefined;
  private resolveConnected: ((engine: LockEngine) => void) | undefined = undefined;
  private readonly connected = new Promise<LockEngine>(
    (resolve) => (this.resolveConnected = resolve),
  );

  connect(engine: LockEngine): this {
    this.engine = engine;
    this.resolveConnected?.(engine);
    return this;
  }

  /** Gives up after a while, since the factory of the options may itself be awaiting the caller. */
  awaitEngine(): Promise<LockEngine | undefined> {
    return atMost(OPTIONS_TIMEOUT, this.connected);
  }

  bind<T extends object>(instance: T): T {
    (instance as Linked)[ENGINE_LINK] = this;
    return instance;
  }
}

/**
 * The engine of an object's app. It fails with a plain `Error`: Nest logs that, and shows its text to no client.
 *
 * @param subject Such as `Points.earn has @WithLock`.
 */
export async function engineOf(instance: unknown, subject: string): Promise<LockEngine> {
  const link = (instance as Linked | undefined)?.[ENGINE_LINK];
  const engine = link && (link.engine ?? (await link.awaitEngine()));
  if (engine) return engine;
  return rejectLater(new Error(`${subject}, and did not run: ${whyNoEngine(instance, link)}`));
}

function whyNoEngine(instance: unknown, link: EngineLink | undefined): string {
  if (instance === undefined) return 'it was called without its object.';
  if (link) {
    return 'RedisLockModule still has no options. What makes those options must not await a locked method.';
  }
  return (
    'its object knows no RedisLockModule. ' +
    'Import RedisLockModule.forRoot() in the app. Pass an object that Nest did not construct to RedisLockService.bind(). ' +
    "In tests, use RedisLockTestingModule, withTestLocks(), or a MemoryLockStore for LOCK_STORE, all from 'nestjs-with-lock/testing'."
  );
}

/** Not by `instanceof`, since an app may load both the ESM and the CommonJS build. */
export function isEngineLink(value: unknown): value is EngineLink {
  return (value as Partial<EngineLink> | undefined)?.kind === 'EngineLink';
}

export interface Linked {
  [ENGINE_LINK]?: EngineLink;
}
