import { describeValue } from '../../text.js';

export interface RedisCredentials {
  /** Without it, the user is the one that the option `redis` names, or else `default`. */
  username?: string | undefined;
  password?: string | undefined;
}

/** Gives the credentials that are valid now. */
export interface Login {
  (): RedisCredentials | PromiseLike<RedisCredentials>;
  /** Ends what it has begun, such as a subscription. */
  close?(): void;
}

/** A token service may be far slower than Redis, so `redisTimeout` does not apply to it. */
const PATIENCE = 10_000;

/**
 * Wraps the user's function, so that it ends in time, gives what it should, and fails with an
 * error that names it. Connections that ask at the same time share one call.
 */
export function guardLogin(login: Login, name: string): Login {
  let running: Promise<RedisCredentials> | undefined;
  return () =>
    (running ??= ask(login)
      .catch((cause: unknown) => {
        const reason = (cause as Error | undefined)?.message ?? String(cause);
        throw new Error(`${name} failed: ${reason}`, { cause });
      })
      .finally(() => (running = undefined)));
}

async function ask(login: Login): Promise<RedisCredentials> {
  let timer: NodeJS.Timeout | undefined;
  const overdue = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(new Error(`no answer in ${PATIENCE} ms`)), PATIENCE).unref();
  });
  try {
    return checked(await Promise.race([login(), overdue]));
  } finally {
    clearTimeout(timer);
  }
}

function checked(answer: unknown): RedisCredentials {
  if (typeof answer !== 'object' || answer === null) {
    throw new TypeError(`it must give { username, password }, but gave ${describeValue(answer)}`);
  }
  const { username, password } = answer as Record<string, unknown>;
  for (const [field, value] of Object.entries({ username, password })) {
    if (typeof (value ?? '') === 'string') continue;
    throw new TypeError(`its ${field} must be a string, but is ${describeValue(value)}`);
  }
  return (username ? { username, password } : { password }) as RedisCredentials;
}
