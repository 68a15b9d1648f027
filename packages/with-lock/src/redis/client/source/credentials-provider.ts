import { ignore } from '../../../common/ignore.js';
import { guardLogin, type Login, type RedisCredentials } from '../login.js';

interface StreamingProvider {
  readonly type: 'streaming-credentials-provider';
  subscribe(listener: object): Promise<[RedisCredentials, { dispose(): void }]>;
}

/** node-redis's two ways to give credentials that change. */
export type CredentialsProvider =
  { readonly type: 'async-credentials-provider'; credentials: Login } | StreamingProvider;

export function loginOf(provider: CredentialsProvider, field: string): Login {
  const name = `${field}.credentialsProvider`;
  if (provider.type === 'async-credentials-provider')
    return guardLogin(() => provider.credentials(), name);
  const stream = new Stream(provider);
  return Object.assign(
    guardLogin(() => stream.latest(), name),
    { close: () => stream.end() },
  );
}

/** Keeps one subscription open, since a provider drops its token when it has no subscriber. */
class Stream {
  private subscription: ReturnType<StreamingProvider['subscribe']> | undefined;
  private pushed: RedisCredentials | undefined;

  constructor(private readonly provider: StreamingProvider) {}

  async latest(): Promise<RedisCredentials> {
    this.subscription ??= this.provider.subscribe({
      onNext: (credentials: RedisCredentials) => void (this.pushed = credentials),
      // The provider has given up, so the next login subscribes again.
      onError: () => this.end(),
    });
    try {
      const [first] = await this.subscription;
      return this.pushed ?? first;
    } catch (error) {
      this.end();
      throw error;
    }
  }

  end(): void {
    this.subscription?.then(([, subscription]) => subscription.dispose()).catch(ignore);
    this.subscription = this.pushed = undefined;
  }
}
