import { describeError, describeValue } from '../../common/text.js';

export interface RedisCredentials {
  /** Without it, the user is the one that the option `redis` names, or else `default`. */
  username?: string | undefined;
  password?: string | undefined;
}

/** Gives the credentials that are valid now. */
export interface Login {
  (): RedisCredentials | PromiseLike<RedisCredentials>;
  /** Frees what it keeps open, such as a subscription to a token provider. */
  close?(): void;
}

/** A token service may be far slower than Redis, so `redisTimeout` does not apply to it. */
const LOGIN_TIMEOUT = 10_000;

/**
 * Wraps the user's function with a timeout, a check of its result, and errors that start with
 * `name`. Connections that ask at the same time share one call.
 */
export function guardLogin(login: Login, name: string): Login {
  let running: Promise<RedisCredentials> | undefined;
  return () =>
    (running ??= ask(login)
      .catch((cause: unknown) => {
        throw new Error(`${name} failed: ${describeError(cause)}`, { cause });
      })
      .finally(() => (running = undefined)));
}

async function ask(login: Login): Promise<RedisCredentials> {
  let timer: NodeJS.Timeout | undefined;
  const overdue = new Promise<never>((_, reject) => {
    timer = setTimeout(
      () => reject(new Error(`no answer in ${LOGIN_TIMEOUT} ms`)),
      LOGIN_TIMEOUT,
    ).unref();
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
